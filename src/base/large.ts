// The one rule for what is large: work that would hold a thread for more than one turn. The service moves such work to a
// worker thread, so that no caller holds up another.

/** How long work may go on before other requests get a turn. */
export const TURN_MS = 10;

/** How much of each kind of work fits in a turn. */
const PER_TURN = {
  /** Bytes of JSON that are parsed or scanned as soon as they arrive. Several such bodies may arrive in one turn. */
  bodyBytes: 64 * 1024,
  /** Bytes of JSON that have waited for a turn of their own. */
  queuedBytes: 256 * 1024,
  /** Bytes of a policy to check, or of a result to evaluate expressions on. */
  evaluatedBytes: 16 * 1024,
  /** Characters for the detectors to scan, at their slowest. */
  detectedLength: 16 * 1024,
  /** A policy's patterns, to compile. */
  patterns: 50,
  /** Values of a call, at every depth, to digest. */
  values: 10_000,
  /** The globs' `cost` times the characters of the names that they are tried on. */
  globSteps: 250_000,
  /** Characters of arguments that are searched for links. */
  linkText: 8000,
  /** The characters of the arguments times those of the prompt in which their targets are looked for. */
  promptSteps: 40_000_000,
  /** Characters of SQL or of a shell command. */
  programLength: 2000,
  /** Characters that the shell's parser scans again for expansions. */
  rescannedLength: 8000,
};

export function isLarge(amount: number, kind: keyof typeof PER_TURN): boolean {
  return amount > PER_TURN[kind];
}
