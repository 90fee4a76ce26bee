import { describe, expect, test } from "vitest";
import { compiled } from "../../support/policies.js";
import { draft, drafted, flag, list, object, ruling, text, tool } from "./support.js";

const texts = { type: "array", items: text };
const said = (description) => ({ ...text, description });

describe("resource", () => {
  test.each([
    [tool("read_file", { path: text }, ["path"]), { path: "/a" }, ["/a"]],
    [tool("read_files", { paths: texts }, ["paths"]), { paths: ["/a", "/b"] }, ["/a", "/b"]],
    [tool("copy_file", { src: text, dest: text }, ["src", "dest"]), { src: "/a", dest: "/b" }, ["/a", "/b"]],
    [tool("push", { files: { ...list, items: object({ path: text }) } }), { files: [{ path: "/a" }] }, ["/a"]],
    [tool("get_page", { configFile: text, outputDir: text }), { outputDir: "/a" }, ["/a"]],
    [tool("get_page", { filename: text }), {}, []],
    [tool("get_route", { source: text, destination: text }), { source: "Oslo" }, []],
    [tool("get_value", { json_path: text }), { json_path: "$..a" }, []],
    [tool("upload", { file: said("Its content, in base64") }), { file: "aGk=" }, []],
    [tool("add_index", { keys: { ...list, items: object({ path: text }) } }), { keys: [{ path: "a.b" }] }, []],
  ])("%#: $name", (definition, args, resources) => {
    expect(drafted(definition)(args).resources).toEqual(resources);
  });

  test.each([
    ["folder_tree", "Shows a tree.", "high"],
    ["search_files", "", "high"],
    ["move_file", "Moves a file or a directory.", "high"],
    ["delete_folder", "", "high"],
    ["list_folder", "", "medium"],
    ["read_file", "", "medium"],
  ])("%s, above a sensitive folder: %j, %s", (name, description, sensitivity) => {
    const { text: yaml } = draft([tool(name, { path: text }, ["path"], { description })]);
    const policy = compiled(`${yaml}resources: [{ match: /srv/keys/**, sensitivity: high }]\n`);
    expect(ruling(policy, name, { path: "/srv" }).action.sensitivity).toBe(sensitivity);
  });
});

describe("a read that saves a file", () => {
  const annotations = { readOnlyHint: true };
  test.each([
    ["get_report", "", { save_path: text }, ["save_path"], { save_path: "/a" }],
    ["get_report", "", { bodyFilePath: said("Where to save the body") }, [], { bodyFilePath: "/a" }],
    ["download_build", "", { local_path: text }, [], { local_path: "/a" }],
    ["get_report", "", { dir: said("Folder to save it in (defaults to the current directory)") }, [], {}],
    ["get_image", "", { filename: said("Name to save it as. If not given, it is saved as a.png") }, [], {}],
    ["get_report", "Gets a report and saves it to disk.", {}, [], {}],
    ["download_file", "Download a file. It is saved to a local folder.", {}, [], {}],
  ])("is a write: %#", (name, description, properties, required, args) => {
    const facts = drafted(tool(name, properties, required, { description, annotations }));
    expect(facts(args)).toMatchObject({ effect: "write", reversible: false });
  });

  test.each([
    ["", { filename: said("Save it here. If not given, it is returned as text") }, {}],
    ["Gets a report, and can save it to disk.", { output_path: text }, {}],
    ["Gets a report that is stored on disk.", { path: text }, { path: "/a" }],
    ["", { path: said("A report that was saved earlier") }, { path: "/a" }],
  ])("is told from one that does not: %#", (description, properties, args) => {
    expect(drafted(tool("get_report", properties, [], { description }))(args).effect).toBe("read");
  });

  test("keeps its count, and its filters stay filters", () => {
    const facts = drafted(tool("list_rows", { save_path: text, archived: flag }, ["save_path"]));
    expect(facts({ save_path: "/a", archived: true })).toMatchObject({ effect: "write", count: "unbounded" });
  });
});

test.each([
  ["list_folder", "", { path: text }, "allow"],
  ["folder_tree", "Gets a tree.", { path: text }, "allow"],
  ["find_files", "Finds files by name.", { path: text }, "allow"],
  ["list_root_folders", "", {}, "allow"],
  ["search_files", "Finds lines that match.", { path: text }, "deny"],
  ["list_files", "", { owner: text }, "deny"],
])("only a listing of file names passes with no limit: %s, %j", (name, description, properties, decision) => {
  const policy = compiled(draft([tool(name, properties, [], { description })]).text);
  expect(ruling(policy, name, { path: "/a" }).decision).toBe(decision);
});
