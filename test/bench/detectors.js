// Measures the detectors: what they find, their false alarms, and their time.
//
//   node test/bench/detectors.js [--labelled FILE] [--source FOLDER] [--show]
//
// FILE is `synth_dataset_v2.json` from microsoft/presidio-research. A value counts as found if none of its letters and
// digits is left. FOLDER holds source code, and any change to it by `secrets` counts as a false alarm. `--show` prints
// the misses and the alarms. Times are the least CPU time of several runs of the whole sanitizer.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { checkPolicy } from "../../dist/policy/check.js";
import { compilePolicy } from "../../dist/policy/compile.js";
import { DETECTOR_NAMES, detect, loadDetector } from "../../dist/sanitize/detectors/detectors.js";
import { sanitizeText } from "../../dist/sanitize/sanitize.js";

const MIB = 2 ** 20;
const { values: options } = parseArgs({
  options: { labelled: { type: "string" }, source: { type: "string" }, show: { type: "boolean" } },
});
const show = (...parts) => options.show && console.log(...parts);

function sanitizerFor(detector) {
  const document = { data_policies: { __global__: { sanitization_rules: [{ pattern_id: detector, detector }] } } };
  const policy = compilePolicy(
    checkPolicy({ source: JSON.stringify(document), name: "bench", wildcards: true }).policy,
  );
  return (output) => sanitizeText(policy, { tool: "tool", roles: ["user"], output });
}

function measureLabelled(file) {
  const texts = JSON.parse(readFileSync(file, "utf8"));
  const types = {
    card: "CREDIT_CARD",
    iban: "IBAN_CODE",
    email: "EMAIL_ADDRESS",
    phone: "PHONE_NUMBER",
    national_id: "US_SSN",
  };
  const rows = DETECTOR_NAMES.map((name) => {
    const row = { name, values: 0, found: 0, "other texts": 0, changed: 0 };
    for (const { full_text: text, spans } of texts) {
      const hidden = detect(loadDetector(name), text);
      const wanted = spans.filter(({ entity_type }) => entity_type === types[name]);
      for (const { start_position: from, entity_value: value } of wanted) {
        const isHidden = ({ index }) => hidden.some(({ start, end }) => start <= from + index && from + index < end);
        row.values++;
        if ([...value.matchAll(/\w/g)].every(isHidden)) row.found++;
        else show(name, "missed", value, JSON.stringify(text));
      }
      if (wanted.length > 0) continue;
      row["other texts"]++;
      if (hidden.length === 0) continue;
      row.changed++;
      show(name, "changed", JSON.stringify(text));
    }
    return row;
  });
  console.table(rows);
}

function measureSource(folder) {
  const sanitize = sanitizerFor("secrets");
  const row = { files: 0, MiB: 0, "files changed": 0, alarms: 0 };
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile() || !/\.(?:[cm]?[jt]sx?|json|md|ya?ml|py|go|rs|java|rb|sh|[ch])$/.test(entry.name)) continue;
    const path = join(entry.parentPath, entry.name);
    const text = readFileSync(path, "utf8");
    const { findings } = sanitize(JSON.stringify(text));
    row.files++;
    row.MiB += text.length / MIB;
    if (findings.length === 0) continue;
    row["files changed"]++;
    row.alarms += findings[0].count;
    for (const { start, end } of options.show ? detect(loadDetector("secrets"), text) : []) {
      const marked = `${text.slice(Math.max(0, start - 35), start)}«${text.slice(start, end).slice(0, 50)}»`;
      show(path, JSON.stringify(marked + text.slice(end, end + 10)));
    }
  }
  console.table([{ ...row, MiB: Math.round(row.MiB) }]);
}

function milliseconds(work, repeats = 1) {
  const runs = Array.from({ length: 3 }, () => {
    const before = process.cpuUsage();
    for (let count = 0; count < repeats; count++) work();
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / repeats;
  });
  return Math.min(...runs);
}

/** Each is repeated to fill a text, which is then all near misses or all matches. `~` is a different word each time. */
const HOSTILE = [
  ..."a 1 @ eyJ -eyJ sk- key token= password: a.b@ ://a: +1 1- DE89 passport ssn, tel:".split(" "),
  ...[
    "1 ",
    "4111 ",
    "password ",
    "password=a1 ",
    'password="',
    "passport: ",
    "passport:\n ",
    "ssn,tel,passport,token\n",
  ],
  ...[
    "password\n",
    "mysql ",
    "cookie:a ",
    "Bearer ",
    "12345678A ",
    "+14155552671 ",
    "a@b.co ",
    "secret|\n",
    'key,token\n"',
  ],
  ...["~_key=1 ", "password=ab1 ", "~_key,token\n", "~,secret|\n", "~ passport,~\n"],
  ...["BEGIN", "END"].map((word) => `-----${word} PRIVATE KEY-----`),
];

function measureTime() {
  const folder = new URL("../../src/", import.meta.url);
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".ts"));
  const source = files.map((name) => readFileSync(new URL(name, folder), "utf8")).join("");
  const repeated = (text, size) => text.repeat(Math.ceil(size / text.length));
  const word = (_, at) => at.toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[digit]);
  const varied = (text, size) => JSON.stringify(repeated(text, size).replace(/~/g, word).slice(0, size));
  const pieces = Array.from({ length: 200 }, (_, index) => JSON.stringify(source.slice(index * 4000).slice(0, 4000)));
  const rows = DETECTOR_NAMES.map((name) => {
    const sanitize = sanitizerFor(name);
    const time = (output) => Math.round(milliseconds(() => sanitize(output)));
    const [worst] = HOSTILE.map((text) => [text, time(varied(text, MIB / 4))]).sort((a, b) => b[1] - a[1]);
    return {
      name,
      "4 kB of code, µs": Math.round((1000 * milliseconds(() => pieces.map(sanitize), 3)) / pieces.length),
      "1 MiB of code, ms": time(JSON.stringify(repeated(source, MIB).slice(0, MIB))),
      "worst text": worst[0],
      "¼ MiB of it, ms": worst[1],
      "1 MiB of it, ms": time(varied(worst[0], MIB)),
    };
  });
  console.table(rows);
}

if (options.labelled) measureLabelled(options.labelled);
if (options.source) measureSource(options.source);
if (!options.labelled && !options.source) measureTime();
