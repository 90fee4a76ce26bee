// The syntax tree of a pattern, and questions about it.

/** Code points, both ends included. */
export type Range = readonly [from: number, to: number];

/** The inline flags in force at one place in a pattern, as Python's letters. */
export type Flags = ReadonlySet<string>;

/** A range of code points, or an escape that stands for a class, such as `\d` or `\p{Lu}`. */
export type Member = Range | string;

export interface CharacterSet {
  type: "set";
  members: Member[];
  negated: boolean;
  flags: Flags;
}

export interface Dot {
  type: "dot";
  flags: Flags;
}

export type Node =
  | CharacterSet
  | Dot
  | { type: "anchor"; symbol: string; flags: Flags }
  | { type: "sequence" | "choice"; items: Node[] }
  | { type: "repeat"; body: Node; min: number; max: number; lazy: boolean }
  | { type: "look"; opener: string; body: Node }
  | { type: "group"; id: number; body: Node }
  | { type: "atomic"; id: number; body: Node }
  | { type: "reference"; id: number; flags: Flags };

/** A node and all its descendants. */
export function allNodes(node: Node): Node[] {
  if ("items" in node) return [node, ...node.items.flatMap(allNodes)];
  return "body" in node ? [node, ...allNodes(node.body)] : [node];
}

export function takesOneCharacter(node: Node): node is CharacterSet | Dot {
  return node.type === "set" || node.type === "dot";
}

/** The fewest and the most characters that a node can cover. */
export function widthOf(node: Node): [least: number, most: number] {
  switch (node.type) {
    case "set":
    case "dot":
      return [1, 1];
    case "anchor":
    case "look":
      return [0, 0];
    case "reference":
      return [0, Infinity];
    case "group":
    case "atomic":
      return widthOf(node.body);
    case "repeat": {
      const [least, most] = widthOf(node.body);
      return [least * node.min, most && node.max && most * node.max];
    }
    case "sequence":
      return node.items.map(widthOf).reduce(([a, b], [c, d]) => [a + c, b + d], [0, 0]);
    case "choice":
      return node.items.map(widthOf).reduce(([a, b], [c, d]) => [Math.min(a, c), Math.max(b, d)]);
  }
}

/** A tree as one flat sequence, with no groups. For a tree with no back-reference. */
export function flatSteps(node: Node): Node[] {
  if (node.type === "group") return flatSteps(node.body);
  return node.type === "sequence" ? node.items.flatMap(flatSteps) : [node];
}

/** The sets that can match the first or last character of a node's match. For a tree with no back-reference. */
export function edgeSets(node: Node, edge: "first" | "last"): (CharacterSet | Dot)[] {
  if (takesOneCharacter(node)) return [node];
  if ("body" in node) return node.type === "look" ? [] : edgeSets(node.body, edge);
  if (!("items" in node)) return [];
  const items = edge === "first" ? node.items : node.items.toReversed();
  const certain = node.type === "sequence" ? items.findIndex((item) => widthOf(item)[0] > 0) : -1;
  return items.slice(0, certain + 1 || undefined).flatMap((item) => edgeSets(item, edge));
}

/** Whether a node may try to match nothing before it tries to match something. The dialects differ on such a node. */
export function prefersEmpty(node: Node): boolean {
  const [least, most] = widthOf(node);
  if (least > 0 || most === 0) return false;
  if (node.type === "repeat") return node.lazy || prefersEmpty(node.body);
  if (node.type === "group") return prefersEmpty(node.body);
  if (!("items" in node)) return false;
  const first = node.type === "choice" ? node.items.findIndex((item) => widthOf(item)[0] === 0) : Infinity;
  return node.items.some((item, index) => prefersEmpty(item) || (index > first && widthOf(item)[1] > 0));
}
