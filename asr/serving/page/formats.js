// A transcript, with the user's corrections, as the text of each download. The server has chosen
// the paragraphs and cues; the rest is as in asr/output.

const LINE = 42; // characters

function textOf(words, { first, count, label }) {
  const text = words.slice(first, first + count).map(({ word }) => word).filter(Boolean).join(" ");
  return text && label + text;
}

function wrap(text) {
  const cost = (at) => Math.abs(2 * at - text.length) - (LINE / 2) * /[,.?!:;]/.test(text[at - 1]);
  const spaces = [...text.matchAll(/ /g)].map(({ index }) => index);
  const fitting = spaces.filter((at) => Math.max(at, text.length - at - 1) <= LINE);
  const [at] = (fitting.length ? fitting : spaces).sort((a, b) => cost(a) - cost(b));
  return text.length <= LINE || !at ? text : `${text.slice(0, at)}\n${text.slice(at + 1)}`;
}

function cuesOf({ words, cues }, point) {
  const clock = (milliseconds) => {
    const hours = String(Math.floor(milliseconds / 3_600_000)).padStart(2, "0");
    return hours + new Date(milliseconds).toISOString().slice(13, 23).replace(".", point);
  };
  return cues
    .map((cue) => [`${clock(cue.start)} --> ${clock(cue.end)}`, wrap(textOf(words, cue))])
    .filter(([, text]) => text);
}

// SubRip has no escapes. An invisible word joiner stops players from reading text as markup.
const inSrt = (text) => text.replace(/[<{\\]|--(?=>)/g, "$&\u2060");
const inVtt = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const formats = {
  txt: ({ words, paragraphs }) =>
    `${paragraphs.map((paragraph) => textOf(words, paragraph)).filter(Boolean).join("\n\n")}\n`,
  srt: (transcript) =>
    cuesOf(transcript, ",").map(([time, text], at) => `${at + 1}\n${time}\n${inSrt(text)}\n\n`).join(""),
  vtt: (transcript) =>
    `WEBVTT\n\n${cuesOf(transcript, ".").map(([time, text]) => `${time}\n${inVtt(text)}\n\n`).join("")}`,
};
