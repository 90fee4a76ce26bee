import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** Files that take long, however small they are. They start first, so that none is left running alone at the end. */
const SLOW = /\/test\/(?:system\/|console\/console\.|contract\/manual\.)/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

export default defineConfig({
  // Many suites start real processes and wait for them; the time-outs only catch a hang.
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/whole-run.ts",
    setupFiles: "test/support/each-file.ts",
    sequence: { sequencer: SlowFirst },
    isolate: false,
    // More workers than cores, since tests also wait. Vitest would cap a percentage at the number of cores.
    maxWorkers: Math.ceil(availableParallelism() * 1.5),
    maxConcurrency: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
