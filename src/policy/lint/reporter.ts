import { messageOf } from "../../base/errors.js";
import { type DocumentPath, fold, quote } from "../../base/text.js";
import { roleFault, WILDCARD } from "../../engine/roles.js";

/** Records one error or warning about the value at `path`. Those with one `cause` say the same of different tools. */
type Report = (path: DocumentPath, message: string, cause?: string) => void;

/** Collects errors and warnings. Paths are relative to the part of the document being checked. */
export class Reporter {
  readonly error: Report;
  readonly warn: Report;

  constructor(error: Report, warn: Report) {
    this.error = error;
    this.warn = warn;
  }

  under(...base: DocumentPath): Reporter {
    return new Reporter(
      (path, message) => this.error([...base, ...path], message),
      (path, message, cause) => this.warn([...base, ...path], message, cause),
    );
  }

  /** Runs a compiler, and reports what it throws as an error at `path`. */
  attempt<Result>(path: DocumentPath, compile: () => Result): Result | undefined {
    try {
      return compile();
    } catch (error) {
      this.error(path, messageOf(error));
      return undefined;
    }
  }

  /** Reports a role name that probably does not mean what its author intends. */
  roleName(path: DocumentPath, role: string): void {
    if (role === WILDCARD) return;
    const fault = roleFault(role, true);
    if (fold(role) === WILDCARD) {
      this.error(path, `${quote(role)} is not the wildcard; write exactly "*"`);
    } else if (fault) {
      this.warn(path, `no caller can have the role ${quote(role)}: ${fault}`);
    } else if (role !== role.trim()) {
      this.warn(path, `${quote(role)} has outer spaces, so ${quote(role.trim())} is denied as a near miss`);
    } else if (["any", "all"].includes(fold(role))) {
      this.warn(path, `${quote(role)} is one role's name; write "*" for every role`);
    } else {
      this.oneName(path, "role", role);
    }
  }

  /** Reports several names that are written as one. An LDAP name such as `cn=ops,dc=acme` really is one. */
  oneName(path: DocumentPath, kind: string, name: string): void {
    if (!name.includes(",") || name.includes("=")) return;
    this.warn(path, `${quote(name)} is one ${kind}'s name, commas included; give each ${kind} separately`);
  }
}
