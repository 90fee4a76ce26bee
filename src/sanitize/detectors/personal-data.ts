// The detectors of personal data. A number is known by its form and checksum, or else by its label.
import { createRequire } from "node:module";
import type * as IbanTools from "ibantools";
import type * as PhoneNumbers from "libphonenumber-js/min";
import type { Validator } from "stdnum/lib/cjs/types.js";
import type * as Checksums from "stdnum/lib/cjs/util/checksum.js";
import { memoize } from "../../base/collections.js";
import { type Detector, eachMatch, matchAt } from "./detector.js";
import { labelledNumbers } from "./labelled-numbers.js";

const require = createRequire(import.meta.url);
const { raw } = String;

/** A number stands alone: it is no part of a word, a decimal, or a longer number with dashes, such as a UUID. */
const BEFORE = raw`(?<![A-Za-z\d]|\d\.|[\dA-Fa-f]{4}-)`;
const AFTER = raw`(?![A-Za-z\d]|[.-]\d)`;

function onlyDigits(text: string): string {
  return text.replace(/\D/g, "");
}

/** The issuers' ranges, with their lengths. */
const ISSUED =
  /^(?:4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12}|6(?:011|[245]\d\d)\d{12}(?:\d{3})?)$/;
/** Maestro's and older ranges are so wide that they count only under a label. */
const MAY_BE_ISSUED = /^(?:[3-689]\d{11,18}|0604\d{8,15}|(?:1800|2131)\d{11}|2[2-7]\d{14})$/;
const CARD_NUMBER = raw`\d{12,19}|\d{4}[ .\xa0-]\d{6}[ .\xa0-]\d{4,5}|\d{4}(?:[ .\xa0-]{1,3}\d{4}){2}(?:[ .\xa0-]{1,3}\d{1,4}(?:[ -]\d{3}(?!\d))?)?`;
const CARD_WORDS = /(?:card|\bcc|visa|maestro|amex|\bjcb|carte|karte|tarjeta)\b[^\d\0]{0,40}$/i;

export function card(): Detector {
  const { luhnChecksumValidate }: typeof Checksums = require("stdnum/lib/cjs/util/checksum.js");
  const isCard = (text: string, ranges: RegExp): boolean => {
    const digits = onlyDigits(text);
    return ranges.test(digits) && luhnChecksumValidate(digits);
  };
  const labels = labelledNumbers({
    words: "card|cc|pan",
    number: CARD_NUMBER,
    accepts: (number) => isCard(number, MAY_BE_ISSUED),
  });
  const candidates = new RegExp(raw`${BEFORE}(?:${CARD_NUMBER})(?![A-Za-z\d]|-[\dA-Fa-f]{4}|\.\d)`, "g");
  return {
    // In running text, `CARD_WORDS` stand for the label.
    labels: { ...labels, findAfter: undefined },
    find(text, found) {
      eachMatch(candidates, text, ({ 0: number, index }) => {
        const ranges = CARD_WORDS.test(text.slice(Math.max(0, index - 50), index)) ? MAY_BE_ISSUED : ISSUED;
        // The last three digits may be the card's security code.
        const match = (number.at(-4) === " " ? [number, number.slice(0, -4)] : [number]).find((one) =>
          isCard(one, ranges),
        );
        if (match) found(index, index + match.length);
        else candidates.lastIndex = index + 4;
      });
    },
  };
}

export function iban(): Detector {
  const { countrySpecs, isValidIBAN }: typeof IbanTools = require("ibantools");
  const starts = /(?<![A-Za-z\d])([A-Za-z]{2})\d\d(?=[ \xa0-]?[A-Za-z\d]{4})/g;
  const restOfLength = memoize((length: number) => new RegExp(raw`(?:[ \xa0-]?[A-Z\d]){${length}}(?![A-Z\d])`, "iy"));
  return {
    find(text, found) {
      eachMatch(starts, text, ({ 1: country = "", index }) => {
        const length = countrySpecs[country.toUpperCase()]?.chars;
        if (!length) return;
        const number = matchAt(restOfLength(length), text, index)?.[0];
        if (number && isValidIBAN(number.replace(/\W/g, "").toUpperCase())) found(index, index + number.length);
      });
    },
  };
}

/** It starts at the `@`, which is quick to find, and looks back from there. */
const EMAIL =
  /@(?<=((?!(?<=\\)[nrt])[\w\u00c0-\u052f](?:(?!(?<=\\)[nrt])[\w\u00c0-\u052f.%+-]|(?<=\p{L})'){0,63}|[\p{L}\p{M}]{1,64})@)(?:[\p{L}\d-]{1,63}\.){1,8}(?:[A-Za-z]{2,24}|\p{L}{2,24})(?![A-Za-z\d])/gu;
/** A picture such as `logo@2x.png`, a Git remote, and the user and host of a URL. */
const NO_EMAIL = /\.(?:png|jpe?g|gif|svg|webp|[cm]?js|css|json|tgz|patch)$|^git@/i;
const IN_URL = /:\/\/(?:[^\s/:,"']*:)?$/;

export function email(): Detector {
  return {
    find(text, found) {
      eachMatch(EMAIL, text, ({ 1: local = "", index }, end) => {
        const start = index - local.length;
        if (NO_EMAIL.test(text.slice(start, end)) || IN_URL.test(text.slice(Math.max(0, start - 64), start))) return;
        found(start, end);
      });
    },
  };
}

const EXTENSION = raw`(?: ?(?:x|ext\.? ?)\d{1,5})?`;
const PHONE_NUMBER = raw`\+?(?:\(\+?\d{1,5}\)[ .-]?)?\d{1,15}(?:(?:[ .\xa0/-]| ?\(\d{1,4}\)[ -]?)\d{1,10}(?!:\d)){0,6}${EXTENSION}`;
const PHONE_FORMS = [
  // With a country code, which the library checks.
  raw`(?<![\w+)])(?=\(?\+[1-9])(?<international>${PHONE_NUMBER})`,
  // North America's grouping.
  raw`${BEFORE}(?:(?:00)?1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}${EXTENSION}`,
  // A trunk prefix and groups, as in much of the rest of the world.
  raw`${BEFORE}(?<!\d )(?<national>(?:0[1-9]\d{0,3}|\(0[1-9]\d{0,3}\))(?<gap>[ .-])\d{2,8}(?:\k<gap>\d{2,4}){0,3})(?! \d|:)`,
  // A label after it, as in a signature.
  raw`(?<![\w+)(.-]|\d )(?=[\d(])(?<signed>${PHONE_NUMBER})(?=[ -]\(?(?:office|fax|mobile|cell)\)?(?! ?\w))`,
];
const DATE = /^(?:(?:19|20)\d\d[./-][01]?\d[./-][0-3]?\d|[0-3]?\d[./-][0-3]?\d[./-](?:19|20)\d\d)(?!\d)/;
const IP_ADDRESS = /^\d{1,3}(?:\.\d{1,3}){3}$/;

function isPhoneLike(number: string): boolean {
  const { length } = onlyDigits(number.replace(/[ex].*/i, ""));
  return length >= 7 && length <= 15 && !DATE.test(number) && !IP_ADDRESS.test(number);
}

export function phone(): Detector {
  const { Metadata, getCountries, getCountryCallingCode }: typeof PhoneNumbers = require("libphonenumber-js/min");
  const metadata = new Metadata();
  /** Each calling code with each length that a number can have after it. Parsing every number would be far slower. */
  const plans = new Set(
    getCountries().flatMap((country) => {
      metadata.selectNumberingPlan(country);
      return metadata.numberingPlan?.possibleLengths().map((length) => `${getCountryCallingCode(country)} ${length}`);
    }),
  );
  function isInternational(number: string): boolean {
    const digits = onlyDigits(number.replace(/\(0\)|[ex].*/gi, ""));
    const fitsPlan = [1, 2, 3].some((size) => plans.has(`${digits.slice(0, size)} ${digits.length - size}`));
    return fitsPlan && digits.length >= 9 && !/^\+\d+\.\d+$/.test(number) && !DATE.test(number.slice(1));
  }

  const labels = labelledNumbers({
    words:
      "(?:tele|cell|mobile)?_phone|tel|telefon[eo]?|teléfono|téléphone|mobile?|cell|fax|desk(?=:)|whatsapp|msisdn|landline|hotline|contact_(?:number|no)|电话|手机号?|電話",
    phrases: raw`(?:call(?:ed)?|ring|dial|text|reach(?:ed)?|contact(?:ed)?|answering)(?: (?:me|us|him|her|them))?(?: back)? (?:at|on)|(?:call|dial)(?= )|(?:sms|texts|messages?) to`,
    number: PHONE_NUMBER,
    accepts: isPhoneLike,
  });
  const forms = new RegExp(`(?=[\\d(+])(?:${PHONE_FORMS.join("|")})${AFTER}`, "gi");
  return {
    labels,
    find(text, found) {
      eachMatch(forms, text, ({ 0: match, index, groups: { international, national, signed } = {} }) => {
        let number = match;
        // Another number may follow after a space.
        while (international && number && !isInternational(number)) number = number.replace(/(?:^| )[^ ]*$/, "");
        if (national && !(isPhoneLike(number) && /^\d{10,11}$/.test(onlyDigits(number)))) return;
        if (number && (!signed || isPhoneLike(number))) found(index, index + number.length);
      });
    },
  };
}

/** Groups of digits with spaces between them, or one word that may have dashes, dots and slashes in it. */
const DOCUMENT_NUMBER = raw`(?:[A-Z]{1,3} ?)?\d{1,6}(?: \d{2,7}(?![/:-]\d)){1,6}(?: ?[A-Z]\b)?|(?:[A-Z]{1,2} (?=\d))?[A-Za-z\d]{1,20}(?:[./-][A-Z\d]{1,13}){0,5}(?:\([\dA]\))?`;

function isDocumentNumber(number: string, maxLength: number): boolean {
  const { length } = number.replace(/\W/g, "");
  const enoughDigits = onlyDigits(number).length >= (/^[A-Z\d]{9}$/.test(number) ? 2 : 4);
  return (
    enoughDigits &&
    length >= 6 &&
    length <= maxLength &&
    !DATE.test(number) &&
    !/[a-z]{4}-|^\d+\.\d\d?$|^\d\.\d+$/.test(number)
  );
}

/** The numbers that need no label, each with the module of `stdnum` that checks it. Bare digits are too common. */
const NATIONAL_FORMS: [form: string, validator?: string][] = [
  // The library refuses well-known samples, which should be hidden all the same.
  [raw`(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}`],
  [raw`[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]`, "gb/nino"],
  [raw`784-?(?:19|20)\d\d-?\d{7}-?\d`],
  [raw`\d\d\.\d\d\.\d\d-\d{3}\.\d\d`, "be/nn"],
  [raw`\d{3}\.\d{3}\.\d{3}-\d\d`, "br/cpf"],
  [raw`756\.\d{4}\.\d{4}\.\d\d`, "ch/ssn"],
  [raw`\d\d?\.\d{3}\.\d{3}-[\dK]`, "cl/rut"],
  [raw`[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]`, "cn/ric"],
  [raw`\d{8}-?[A-Z]`, "es/dni"],
  [raw`[XYZ]-?\d{7}-?[A-Z]`, "es/nie"],
  [raw`\d{6}[A+-]\d{3}[A-Y]`, "fi/hetu"],
  [raw`[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d`, "fr/nir"],
  [raw`(?<!\d )[2-9]\d{3} \d{4} \d{4}(?! \d)`, "in/aadhaar"],
  [raw`[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]`, "it/codicefiscale"],
  [raw`\d{6}-[1-8]\d{6}`, "kr/rrn"],
  [raw`[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d`, "mx/curp"],
  [raw`19\d{6}-\d{4}`, "se/personnummer"],
  // India's PAN and Singapore's NRIC.
  [raw`[A-Z]{5}\d{4}[A-Z]|[STFG]\d{7}[A-JZ]`],
];

const { stackTraceLimit } = Error;

/** The library makes an `Error` for each number that fails. Its stack trace would cost several times the check. */
function passes(validator: Validator, number: string): boolean {
  Error.stackTraceLimit = 0;
  try {
    return validator.validate(number).isValid;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

export function nationalId(): Detector {
  const forms = NATIONAL_FORMS.map(([form, path]) => ({
    whole: new RegExp(`^(?:${form})$`),
    validator: path ? (require(`stdnum/lib/cjs/${path}.js`) as Validator) : undefined,
  }));
  const candidates = new RegExp(`${BEFORE}(?:${NATIONAL_FORMS.map(([form]) => form).join("|")})${AFTER}`, "g");
  const labels = labelledNumbers({
    words: [
      "(?:national|government|govt?|citizen|citizenship|resident|personal|emirates|civil|tax|taxpayer)_(?:id|identity|identification|identifier)",
      "nat_id|(?:social|national)_(?:security|insurance)|(?:identity|id)_card|(?:identity|ni|personal)_(?:number|no)",
      "(?<!(?:order|transaction|invoice|product|item|ticket|tracking|request|case|account)_)id_(?:number|no)",
      "ssn|itin|nino|nin|nid|ss(?=#)|sin(?!\\()|nric|hkid|cnic|iqama|aadhaa?r|pan_(?:card|number|no)|tfn|my_number|rrn|mykad|nik",
      "dni|nie|nif|cpf|curp|rut|c[eé]dula|bsn|pesel|cnp|cpr|hetu|nir|insee|ppsn?|ahv|oib|jmbg|snils|tckn|(?:tc_)?kimlik",
      "personnummer|f[øo]dselsnummer|codice_fiscale|steuer_id|(?:personal)?ausweis|sécurité_sociale|身份证号?码?|주민등록번호|マイナンバー|رقم_الهوية",
    ].join("|"),
    number: DOCUMENT_NUMBER,
    accepts: (number) => isDocumentNumber(number, 20),
    isId: true,
  });
  return {
    labels,
    find(text, found) {
      eachMatch(candidates, text, ({ 0: number, index }, end) => {
        const isValid = forms.some(
          ({ whole, validator }) => whole.test(number) && (!validator || passes(validator, number)),
        );
        if (isValid) found(index, end);
      });
    },
  };
}

/** The second line of a passport's machine-readable zone, which starts with its number. */
const MACHINE_READABLE = /(?<![A-Z\d<])[A-Z\d<]{9}\d[A-Z<]{3}\d{7}[MFX<]\d{7}[A-Z\d<]{15}\d/g;

export function passport(): Detector {
  const labels = labelledNumbers({
    words:
      "passport|passeport|pasaporte|passaporte|passaporto|paspoort|paszport|reisepass|pass(?=_?(?:nummer|nr))|паспорта?|护照号?码?|旅券番号|여권번호|جواز_السفر",
    number: DOCUMENT_NUMBER,
    accepts: (number) => isDocumentNumber(number, 12),
    isId: true,
  });
  return {
    labels,
    find(text, found) {
      eachMatch(MACHINE_READABLE, text, ({ index }, end) => found(index, end));
    },
  };
}
