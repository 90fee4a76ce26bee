// The build bundles this file, with all that it imports, as `hook-bundle.cjs`. See `vite.config.js`.
// Importing the hook here spares its modules the wrappers that a dynamic import needs, which cost a millisecond.
import "./hook.js";

export { runProgram } from "./program.js";
