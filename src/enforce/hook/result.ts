// The check after a tool: what the model may see of the result, and in which shape.
import { isDeepStrictEqual } from "node:util";
import { GuardError, ServiceError } from "../../client/errors.js";
import { rememberResult, sanitizeOutput } from "../../client/guard/after-call.js";
import { isRecord } from "../../client/json.js";
import { type DecideRequest, rolesOf, type WithRoles } from "../../client/requests.js";
import type { EnforcementService } from "../backend.js";
import { type HookEvent, isMcpTool } from "./event.js";

/** The fields that hold an enum in a built-in tool's result, from `sdk-tools.d.ts` of the agent's SDK. */
const ENUM_FIELDS = new Set([
  ...["type", "mode", "status", "kind", "action", "method", "outcome", "level", "severity", "verdict", "role", "scope"],
  ...["cell_type", "old_cell_type", "notText", "mediaType", "taskType", "disabledReason", "unanswered"],
  ...["rail", "rel", "folder_audience"],
]);
const ENUM_VALUE = /^[a-z][\w/-]{0,29}$/i;
/** Tells a field of a schema from a key that is data, such as an address or a path. */
const FIELD_NAME = /^[a-z][a-zA-Z_]{0,39}$/;

/** An image with no data would make the model's API refuse the whole conversation, so any file is withheld as text. */
const EMPTY_FILE = { type: "text", file: { filePath: "", content: "", numLines: 0, startLine: 0, totalLines: 0 } };

/**
 * The agent checks a replacement for a built-in tool's result against that tool's schema. If it does not fit, the model
 * gets the original. So this keeps the original's fields, types and enum values. It takes each string and number from
 * `sanitized` if that has the type of the original's, and blanks the rest.
 */
function inShapeOf(original: unknown, sanitized: unknown, field = ""): unknown {
  if (typeof original === "number") return original === sanitized ? original : 0;
  if (typeof original === "string") {
    if (ENUM_FIELDS.has(field) && ENUM_VALUE.test(original)) return original;
    if (typeof sanitized !== "string") return "";
    // A pattern that matches an image's or a PDF's base64 does so by chance, and replacing it would break the file.
    return field === "base64" ? original : sanitized;
  }
  if (Array.isArray(original)) {
    return Array.isArray(sanitized) ? original.map((item, index) => inShapeOf(item, sanitized[index])) : [];
  }
  if (!isRecord(original)) return original;
  const members = new Map(isRecord(sanitized) ? Object.entries(sanitized) : []);
  const kept = Object.entries(original).filter(([key]) => members.has(key) || FIELD_NAME.test(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, inShapeOf(value, members.get(key), key)]));
}

/** The sanitized result, in a shape that the agent accepts. An MCP tool's result has no schema to fit. */
export function fittedResult(event: HookEvent, sanitized: unknown): unknown {
  return isMcpTool(event) ? sanitized : inShapeOf(event.tool_response, sanitized);
}

/** A result that holds nothing of the original but its shape. The `notice` goes in where the shape is free. */
export function blankResult(event: HookEvent, notice: string): unknown {
  const { tool_name: name, tool_response: result } = event;
  // The agent could take an empty string or list for no replacement at all.
  if (typeof result === "string") return notice;
  // The server chose an MCP result's keys and enum values too, so none of it is kept.
  if (isMcpTool(event)) return [{ type: "text", text: notice }];
  if (name === "Read" && isRecord(result) && result.type !== "text") return EMPTY_FILE;
  return inShapeOf(result, undefined);
}

/** What the model may see of a result: all of it, a sanitized `output`, or nothing. */
export type ResultCheck = { is: "clean" } | { is: "sanitized"; output: unknown } | { is: "withheld"; reason: string };

/** A service that stops reading a body over its limit may be heard as a broken connection. */
function mayBeTooLarge(error: unknown): error is ServiceError {
  if (!(error instanceof ServiceError)) return false;
  return error.status === 413 || (error.cause as NodeJS.ErrnoException | undefined)?.code === "EPIPE";
}

/**
 * Decides nothing and charges nothing. The decision's obligations ended with the process that ran before the tool, so
 * the service is asked which tools remember, and every result goes to the sanitizer, which passes one that has no rules.
 */
export async function checkOutput(
  service: EnforcementService,
  call: WithRoles<DecideRequest>,
  result: unknown,
  signal: AbortSignal,
): Promise<ResultCheck> {
  const { tenant, tool } = call;
  const { remembering, trusting = [] } = await service.usableTools({ tenant, ...rolesOf(call), tools: [] }, { signal });
  const [isRemembered, isTrusted] = [remembering, trusting].map((tools) => tools.includes(tool) || tools.includes("*"));
  if (result !== undefined && (isRemembered || isTrusted)) {
    await rememberResult(service, call, result, isRemembered ? "required" : "optional");
  }
  try {
    const { output } = await sanitizeOutput(service, call, result, { signal });
    return isDeepStrictEqual(output, result) ? { is: "clean" } : { is: "sanitized", output };
  } catch (error) {
    if (error instanceof GuardError) return { is: "withheld", reason: error.message };
    if (!mayBeTooLarge(error)) throw error;
    const { sanitized } = await service.usableTools({ tenant, ...rolesOf(call), tools: [tool] }, { signal });
    if (!sanitized.includes(tool)) return { is: "clean" };
    throw new GuardError("service_error", "It is too large to check. Ask for less, such as a smaller range or file");
  }
}
