// Bundles the two commands whose start-up time matters, since Node is slow to load many small modules one by one.
// Only this package's compiled files go into a bundle. Dependencies are still loaded from `node_modules`.
import { posix } from "node:path";
import { defineConfig } from "vite";

/** These stay files of their own, so that each error class exists once, and the package still finds its folder. */
const SHARED = /\/(?:errors|package)\.js$/;
/** Of the modules that are loaded on demand, only these go into `main.js`. */
const FOR_THE_HOOK = ["./hook.js", "./remote.js"];

/** Keeps an import as an import, with its path from `dist/cli`. */
function leaveOut(source, importer) {
  const path = posix.join(posix.dirname(importer), source);
  return { id: `./${posix.relative(path.replace(/(.*\/dist)\/.*/, "$1/cli"), path)}`, external: true };
}

/**
 * `main.js` is rewritten as one file with all that the hook needs to ask a running service. The hook starts twice for
 * each tool call. Other commands are loaded from their own files, and `serve` from its bundle.
 */
const main = {
  output: { codeSplitting: false },
  resolveOnDemand(source, importer) {
    if (source === "./serve.js") return leaveOut("./serve.cjs", importer);
    return FOR_THE_HOOK.includes(source) ? null : leaveOut(source, importer);
  },
};

/**
 * `serve.cjs` has the whole service, with a further file for each part that is loaded on demand. It is CommonJS because
 * Node loads the dependencies faster through `require`. Worker threads do not use it.
 */
const serve = {
  output: { format: "cjs", entryFileNames: "serve.cjs", chunkFileNames: "serve-[hash].cjs" },
  resolveOnDemand: () => null,
};

// `--mode` names the bundle to build.
export default defineConfig(({ mode }) => {
  const { output, resolveOnDemand } = { main, serve }[mode];
  function resolveId(source, importer, { kind }) {
    if (!importer || !source.startsWith(".")) return null;
    if (kind === "dynamic-import") return resolveOnDemand(source, importer);
    return SHARED.test(source) ? leaveOut(source, importer) : null;
  }
  return {
    logLevel: "warn",
    build: {
      ssr: `../../dist/cli/${mode}.js`,
      outDir: "../../dist/cli",
      emptyOutDir: false,
      rolldownOptions: {
        makeAbsoluteExternalsRelative: false,
        treeshake: { moduleSideEffects: "no-external" },
        output,
      },
    },
    ssr: { external: true },
    plugins: [{ name: "leave-out", enforce: "pre", resolveId }],
  };
});
