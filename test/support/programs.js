// Plain JavaScript, so that the benchmarks can run it too.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";

/**
 * The path of a program that a suite needs, or undefined, in which case the suite skips itself.
 * With a list of names, it gives the first that is installed.
 * SHIELD_TEST_REQUIRE_ALL makes a missing program a failure. SHIELD_TEST_NODE_ONLY acts as if none were installed.
 */
export function findProgram(names, firstIn = []) {
  const { PATH, SHIELD_TEST_NODE_ONLY, SHIELD_TEST_REQUIRE_ALL } = process.env;
  const folders = SHIELD_TEST_NODE_ONLY ? [] : [...firstIn, ...PATH.split(delimiter)];
  const choices = [names].flat();
  const found = choices.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (found) return found;
  const name = choices.join(" or ");
  if (SHIELD_TEST_REQUIRE_ALL) throw new Error(`${name} is required, and is not on the PATH`);
  process.stderr.write(`SKIPPED: the tests that need ${name}, which is not on the PATH\n`);
}

/** A process that has ended, but that nobody has collected yet, is not running. */
export function isRunning(pid) {
  try {
    process.kill(Number(pid), 0);
    return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch ({ code }) {
    return code === "ENOENT" && !existsSync("/proc");
  }
}
