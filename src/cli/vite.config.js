// Bundles the hook, which an agent starts twice for each tool call: Node is slow to load many small modules one by one.
// It is CommonJS, since an `import` of one of Node's own modules loads all that the module would only load on use.
import { defineConfig } from "vite";

const isOtherCommand = (source, importer) => /[\\/]cli[\\/]program\.js$/.test(importer) && source !== "./hook.js";

export default defineConfig({
  logLevel: "warn",
  build: {
    ssr: "../../dist/cli/hook-bundle.js",
    outDir: "../../dist/cli",
    emptyOutDir: false,
    rolldownOptions: {
      makeAbsoluteExternalsRelative: false,
      checks: { ineffectiveDynamicImport: false },
      output: { format: "cjs", entryFileNames: "hook-bundle.cjs" },
    },
  },
  ssr: { noExternal: ["commander", "env-paths", "is-safe-filename", "fastest-levenshtein"] },
  plugins: [
    {
      name: "only-the-hook",
      enforce: "pre",
      resolveId: (id, importer, { kind }) =>
        kind === "dynamic-import" && isOtherCommand(id, importer) ? { id, external: true } : null,
    },
  ],
});
