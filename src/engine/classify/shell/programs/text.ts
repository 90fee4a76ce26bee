// Programs that read, search and list files.
import type { CommandLine } from "../invocation.js";
import { filesAmong, HERE, type Invocation, type KnownProgram, onPaths, withFlags } from "../invocation.js";
import { hasExtension } from "../paths.js";
import { type Argument, isOneWord } from "../words.js";

/** A program that only ever reads its operands. */
function reader(flags: string): KnownProgram {
  return onPaths("read", { flags, anyFlagIsSafe: true });
}

/** `PROGRAM [INPUT [OUTPUT]]`. On BSD even a flag after the input names the output, so flags come first. */
function filter(flags: string): KnownProgram {
  return withFlags({ flags, order: "first" }, ({ operands }, run) => {
    const outputs = operands.every(isOneWord) ? operands.slice(1) : operands;
    run.touch(filesAmong(operands.slice(0, 1)), "read");
    run.touch(filesAmong(outputs), "write");
  });
}

/** The first operand is the pattern, unless one of `patternFlags` is given. */
function search(line: CommandLine, run: Invocation, patternFlags: string, recursive: boolean): void {
  const [first, ...rest] = line.operands;
  const isPattern = first && isOneWord(first) && !line.has(patternFlags) && !line.hasHiddenFlags;
  run.touch(filesAmong(isPattern ? rest : line.operands), "read", { recursive });
  const hasPaths = line.operands.length > (line.has(patternFlags) ? 0 : 1);
  if (recursive && !hasPaths) run.touch([HERE], "read", { recursive });
}

const grep = withFlags(
  {
    flags: `-abcEFGhHiIlLnoPqrRsUvwxzZ0123456789 -ABCm=number -e= -f=read --regexp= --file=read --color=? --colour=?
      --include= --exclude= --exclude-dir= --binary-files= --context=number --after-context=number --count --null
      --before-context=number --max-count=number --recursive --ignore-case --line-number --invert-match --quiet --text
      --word-regexp --line-regexp --extended-regexp --fixed-strings --perl-regexp --only-matching --no-messages
      --files-with-matches --files-without-match --with-filename --no-filename --line-buffered`,
    anyFlagIsSafe: true,
    order: "anywhere",
  },
  (line, run) => search(line, run, "-e -f --regexp --file", line.has("-r -R --recursive") || line.hasHiddenFlags),
);

const rg = withFlags(
  {
    flags: `-0abcFHiIlLnNopPqsSuUvwx -ABCdjmM=number -egrtT= -f=read --regexp= --file=read --glob= --iglob= --type=
      --type-not= --replace= --color= --sort= --context=number --after-context=number --before-context=number
      --max-count=number --max-depth=number --max-columns=number --files --files-with-matches --files-without-match
      --count --count-matches --hidden --no-ignore --no-ignore-vcs --ignore-case --smart-case --case-sensitive --json
      --fixed-strings --word-regexp --line-number --no-line-number --heading --no-heading --with-filename --no-filename
      --only-matching --invert-match --multiline --pcre2 --column --vimgrep --stats --quiet --no-messages --type-list`,
    order: "anywhere",
  },
  (line, run) => search(line, run, "-e -f --regexp --file --files --type-list", true),
);

const jq = withFlags(
  {
    flags: `-acCejMnrRsS --raw-output --compact-output --slurp --null-input --raw-input --sort-keys --exit-status --tab
      --indent=number --arg== --argjson== --slurpfile==read --rawfile==read`,
    order: "anywhere",
  },
  ({ operands: [program, ...files] }, run) => {
    const loadsModules = program && (program.kind !== "literal" || /\b(?:import|include)\s*["#]/.test(program.text));
    if (loadsModules) run.notUnderstood("the filter");
    run.touch(filesAmong(files), "read");
  },
);

const diff = withFlags(
  {
    flags: `-abBciNpqrsuwy -UW=number -xI= --unified=? --color=? --exclude= --brief --recursive --new-file --side-by-side
      --ignore-all-space --ignore-space-change --ignore-blank-lines --strip-trailing-cr --suppress-common-lines`,
    order: "anywhere",
  },
  (line, run) => {
    const paths = filesAmong(line.operands);
    run.touch(paths, "read", { recursive: line.has("-r --recursive") });
    // Given a folder, it compares the files in it.
    const folders = paths.filter(({ text }) => !hasExtension(text));
    run.touch(folders, "read", { recursive: true, implied: true });
  },
);

const listTree = onPaths("read", {
  flags: "-aCdfFhipsD -L=number -IP= -o=write --dirsfirst --noreport --gitignore --prune",
  recursive: true,
  defaultsToHere: true,
  order: "anywhere",
});

function tree(args: readonly Argument[], run: Invocation): void {
  // It takes a flag's value from the next word, and reads the rest of this word as more flags.
  if (args.some(({ text }) => /^-(?!-).*[LIPo]./.test(text))) run.notUnderstood("a flag");
  listTree(args, run);
}

const headOrTail = "-qvz0123456789 -cn=number --lines=number --bytes=number --quiet";
const checksum = reader("-btz --binary --text --tag");

export const TEXT_PROGRAMS: Record<string, KnownProgram> = {
  cat: reader("-AbeEnstTuv --number --number-nonblank --show-all --show-ends --show-tabs --squeeze-blank"),
  head: reader(headOrTail),
  tail: reader(`${headOrTail} -fFr --follow=?`),
  nl: reader("-p -bns= -ivw=number --body-numbering="),
  wc: reader("-clLmw --bytes --chars --lines --words --max-line-length"),
  cut: reader("-ns -bcdf= --bytes= --characters= --delimiter= --fields= --complement --output-delimiter="),
  tac: reader("-br -s="),
  rev: reader(""),
  paste: reader("-s -d="),
  comm: reader("-123i"),
  join: reader("-i -12aejotv="),
  cmp: reader("-bls -n=number --silent"),
  column: reader("-tx -cs="),
  fold: reader("-bs -w=number"),
  expand: reader("-t=number"),
  od: reader("-abcdovx -At= -jN=number"),
  hexdump: reader("-bcCdovx -ns=number"),
  strings: reader("-a -n=number -t="),
  zcat: onPaths("read", { flags: "-f" }),
  base64: onPaths("read", { flags: "-dDi -w=number --decode" }),
  md5sum: checksum,
  sha1sum: checksum,
  sha256sum: checksum,
  sha512sum: checksum,
  shasum: reader("-bt -a=number"),
  cksum: reader(""),
  stat: reader("-fLtx -c= --format= --printf="),
  file: onPaths("read", { flags: "-bhiIL --brief --mime --mime-type --mime-encoding" }),
  readlink: reader("-efmn"),
  realpath: reader("-emqs --relative-to="),
  df: reader("-ahHiklmPT --human-readable"),
  ls: onPaths("read", {
    flags: `-1aAbBcCdfFgGhHiklLmnopqQrRsStuUvxX --all --almost-all --color=? --classify --directory --full-time
      --group-directories-first --human-readable --recursive --reverse --sort= --time-style= --ignore=`,
    recursive: "-R --recursive",
    defaultsToHere: true,
    anyFlagIsSafe: true,
  }),
  du: onPaths("read", {
    flags: "-abchkmsx -d=number --max-depth=number --exclude= --summarize --human-readable --apparent-size",
    recursive: true,
    defaultsToHere: true,
    anyFlagIsSafe: true,
  }),
  sort: onPaths("read", {
    flags: `-bcCdfghiMnrRsuVz -kt= -o=write --output=write --key= --field-separator= --numeric-sort --reverse --unique
      --human-numeric-sort --version-sort --ignore-case --stable`,
    order: "anywhere",
  }),
  uniq: filter("-cdiu -fsw=number --count --repeated --unique --ignore-case"),
  xxd: filter("-abipu -cgls=number"),
  grep,
  egrep: grep,
  fgrep: grep,
  rg,
  jq,
  diff,
  tree,
};
