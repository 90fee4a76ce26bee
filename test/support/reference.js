// Makes the tables of docs/reference.md. Each is a list of rows, headings first, and a row ends with its description.
import { Registry } from "prom-client";
import { vi } from "vitest";
import { DecisionReply } from "../../src/api/decisions.js";
import { DecideRequest } from "../../src/api/requests.js";
import { Settings } from "../../src/service/settings.js";
import { startService } from "./service.js";

const code = (...names) => names.map((name) => `\`${name}\``).join(", ");
const described = (field) => field && (field.description ?? described(field.unwrap?.()));

function access(security) {
  if (security.length === 0) return "no key";
  if (security[0].callerToken) return "the caller's JWT";
  return security.map(({ key }) => key.map((scope) => code(scope)).join(" and ")).join(", ");
}

function routes({ paths }) {
  const rows = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { security, summary }]) => ({ path, method, security, summary })),
  );
  return rows
    .sort((a, b) => Number(a.path > b.path) - Number(a.path < b.path))
    .map(({ path, method, security, summary }) => [code(`${method.toUpperCase()} ${path}`), access(security), summary]);
}

/** Webhooks have metrics only with an auth file, and the judge only with a model, which is never asked here. */
async function metrics(modelUrl) {
  const register = vi.spyOn(Registry.prototype, "registerMetric");
  const service = await startService({ keys: [], env: { SHIELD_JUDGE_URL: modelUrl, SHIELD_JUDGE_MODEL: "any" } });
  await service.stop();
  const registered = register.mock.calls.map(([metric]) => metric);
  register.mockRestore();
  return registered
    .filter(({ name }) => name.startsWith("shield_"))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, labelNames, help }) => [code(name), code(...labelNames), help]);
}

function fields({ shape }, mark = () => "") {
  return Object.entries(shape).map(([name, field]) => [code(name) + mark(field), described(field)]);
}

function settings() {
  return Object.entries(Settings.shape).map(([name, field]) => {
    const value = field.parse(undefined);
    return [code(name), value === undefined ? "" : code(value), field.description];
  });
}

/** The tables, by the heading that each stands under. */
export async function referenceTables(service) {
  const required = (field) => (field.safeParse(undefined).success ? "" : " (required)");
  return {
    Routes: [["route", "scope", "answers or does"], ...routes((await service.get("/openapi.json")).body)],
    "Request fields": [["field", "meaning"], ...fields(DecideRequest, required)],
    "Reply fields": [["field", "meaning"], ...fields(DecisionReply)],
    Settings: [["setting", "default", "meaning"], ...settings()],
    Metrics: [["metric", "labels", "meaning"], ...(await metrics(service.url))],
  };
}

/** Replaces the first table under each of those headings, padded as the formatter would. */
export function withTables(page, tables) {
  return Object.entries(tables).reduce((text, [heading, [head, ...rows]]) => {
    const widths = head.map((_, column) => Math.max(...[head, ...rows].map((cells) => cells[column].length)));
    const line = (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |\n`;
    const table = [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("");
    const place = new RegExp(`(^## ${heading}\\n(?:(?![|#]).*\\n)*)(?:\\|.*\\n)+`, "m");
    if (!place.test(text)) throw new Error(`there is no table under "${heading}"`);
    return text.replace(place, (_, before) => before + table);
  }, page);
}
