import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

export interface Loaded<Value> {
  value?: Value;
  error?: Error;
  reload(): void;
}

/** Loads again when `inputs` change, and never returns a result for earlier inputs. */
export function useLoad<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  inputs: unknown[],
  delayMs = 0,
): Loaded<Value> {
  const [attempt, setAttempt] = useState(0);
  const run = useMemo(() => new AbortController(), [...inputs, attempt]);
  const [done, setDone] = useState<{ run: AbortController; value?: Value; error?: Error }>();
  useEffect(() => {
    const settle = (result: { value?: Value; error?: Error }): void => {
      if (!run.signal.aborted) setDone({ run, ...result });
    };
    const start = (): Promise<void> =>
      load(run.signal).then(
        (value) => settle({ value }),
        (error) => settle({ error }),
      );
    const timer = setTimeout(start, delayMs);
    return () => {
      clearTimeout(timer);
      run.abort();
    };
  }, [run]);
  const { value, error } = done?.run === run ? done : {};
  return { value, error, reload: () => setAttempt((count) => count + 1) };
}

const POLL_MS = 2000;
/** A slow round is repeated less often: the pause is at least this many times what the last one took. */
const BACKOFF_FACTOR = 4;

/** Calls `round` now, and again after each pause, while the component is mounted. Returns the last round's error. */
export function usePolling(round: (signal: AbortSignal) => Promise<void>, pauseMs = POLL_MS): Error | undefined {
  const latest = useRef(round);
  latest.current = round;
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const stop = new AbortController();
    async function poll(): Promise<void> {
      if (stop.signal.aborted) return;
      const started = performance.now();
      await latest.current(stop.signal).then(() => setError(undefined), setError);
      setTimeout(poll, Math.min(15 * pauseMs, Math.max(pauseMs, BACKOFF_FACTOR * (performance.now() - started))));
    }
    void poll();
    return () => stop.abort();
  }, []);
  return error;
}

/** Listens while the component is mounted. With no `listener`, each event draws the component again. */
export function useEvent(target: EventTarget, name: string, listener?: (event: Event) => void): void {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const follow = listener ?? ((): void => redraw({}));
    target.addEventListener(name, follow);
    return () => target.removeEventListener(name, follow);
  }, [listener]);
}

export interface Action {
  busy: boolean;
  error?: Error;
  /** Does nothing while earlier work is under way, so that a double click acts once. */
  run(work: () => Promise<unknown>): void;
}

/** Work that a button starts. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  return {
    ...state,
    run(work) {
      if (state.busy) return;
      setState({ busy: true });
      work().then(
        () => setState({ busy: false }),
        (error) => setState({ busy: false, error }),
      );
    },
  };
}
