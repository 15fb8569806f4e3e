// Getting a file or a recording, sending it, and saying what happens.

import { show } from "./editor.js";
import { formats } from "./formats.js";
import { record } from "./microphone.js";

const $ = (id) => document.getElementById(id);
const keyBytes = () => new TextEncoder().encode($("key").value.trim());

let job = null; // { file, request } of the last file given
let transcript = null;
let recorder = null; // while recording
let recording = null; // { file, isSaved } of the last one
let limits = null;

function say(message, isError = false) {
  $("status").textContent = message;
  $("status").classList.toggle("error", isError);
  if (isError) $("status").scrollIntoView({ block: "nearest" });
}

/** Wraps an event handler, so that what goes wrong in it is shown. */
const reporting = (handler) => async (event) => {
  try {
    await handler(event);
  } catch (error) {
    if (error.name !== "AbortError") say(error.message, true);
  }
};

function refusal(file, code, message) {
  const advice = "Save it as MP3 or in parts, or start the server with a higher";
  return (
    {
      invalid_api_key: $("key").value
        ? "That is not the server's API key. Check that no dash or quote in it was changed."
        : "This server needs its API key. Type it, and press Enter.",
      invalid_file: `${file.name} cannot be transcribed: ${message?.replace("the upload: ", "")}.`,
      file_too_large: `${file.name} is over the limit of ${limits?.megabytes} MB. ${advice} --max-mb.`,
      audio_too_long: `${file.name} is over the limit of ${limits?.minutes} minutes. ${advice} --max-minutes.`,
    }[code] ?? `${file.name}: ${message}`
  );
}

async function send(file, signal) {
  if (file.size > limits?.megabytes * 2 ** 20) throw new Error(refusal(file, "file_too_large"));
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read: it is a folder, or has moved. Choose a file.`);
  });
  const headers = { Authorization: `Bearer ${String.fromCharCode(...keyBytes())}` };
  const ask = async (route, options) => {
    const response = await fetch(route, { headers, signal, ...options }).catch((error) => {
      throw signal.aborted ? error : new Error(`${file.name} could not be sent. Is the server running?`);
    });
    if (response.status === 401) askForKey();
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    throw new Error(refusal(file, error?.code, error?.message ?? `error ${response.status}`));
  };
  await ask("v1/models"); // a refusal in the middle of a long upload would only cut it off
  $("login").hidden = true;
  const body = new FormData();
  body.set("file", file);
  body.set("prompt", $("prompt").value);
  body.set("response_format", "page");
  const response = await ask("v1/audio/transcriptions", { method: "POST", body });
  const answer = await response.blob();
  const split = Number(response.headers.get("X-Transcript-Bytes"));
  return [JSON.parse(await answer.slice(0, split).text()), answer.slice(split, answer.size, "audio/wav")];
}

function askForKey() {
  $("login").hidden = false;
  $("key").focus();
}

/** Takes the transcript off the page, unless the user wants to keep their corrections. */
function clear() {
  if (transcript?.hasUnsavedEdits && !confirm("Your corrections are not saved. Discard them?")) {
    return false;
  }
  job?.request.abort();
  transcript = null;
  $("player").pause();
  $("result").hidden = $("controls").hidden = $("again").hidden = true;
  return true;
}

async function transcribe(file) {
  if (recorder) throw new Error("Stop the recording first.");
  if (!clear()) return;
  const { request } = (job = { file, request: new AbortController() });
  say(`Transcribing ${file.name}…`);
  try {
    const answer = await send(file, request.signal);
    request.signal.throwIfAborted();
    show(...answer);
    [transcript] = answer;
  } catch (error) {
    if (request.signal.aborted) return;
    $("again").hidden = false;
    throw error;
  } finally {
    $("live").hidden = !recorder;
  }
  const { words, duration } = transcript;
  $("name").textContent = file.name;
  $("result").hidden = $("controls").hidden = words.length === 0;
  say(words.length ? `${words.length} words in ${duration.toFixed(1)} s.` : "No speech was heard.");
}

async function startRecording() {
  const isAtRisk = recording && !recording.isSaved;
  if (isAtRisk && !confirm("The last recording is not saved. Discard it?")) return;
  const showWords = (...parts) =>
    $("live").replaceChildren(
      ...parts.map((textContent) => Object.assign(document.createElement("span"), { textContent })),
    );
  let isKept = true;
  const started = await record(keyBytes(), showWords, (file) => {
    if (!isKept) return;
    [recorder, recording] = [null, { file }];
    showRecorder();
    reporting(transcribe)(file);
  });
  if (recorder || !clear()) { // a double click, or the corrections stay
    isKept = false;
    return started.stop();
  }
  recorder = started;
  showWords();
  showRecorder();
  say("Recording. Press Stop when you have finished.");
}

function showRecorder() {
  $("record").textContent = recorder ? "Stop" : "Record";
  $("record").classList.toggle("recording", Boolean(recorder));
  $("live").hidden = $("save").hidden = false;
}

function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(blob);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function copy() {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(formats.txt(transcript).trimEnd());
  } else { // over plain HTTP
    getSelection().selectAllChildren($("words"));
    document.execCommand("copy");
  }
  transcript.hasUnsavedEdits = false;
  say("Copied.");
}

$("record").onclick = reporting(() => (recorder ? recorder.stop() : startRecording()));
$("save").onclick = () => {
  const file = recorder?.file() ?? recording.file;
  download(file, file.name);
  if (!recorder) recording.isSaved = true;
};
$("choose").onclick = () => $("file").click();
$("file").onchange = reporting(() => {
  const [file] = $("file").files;
  $("file").value = ""; // or choosing the same file again would do nothing
  return file && transcribe(file);
});
document.ondragover = (event) => event.preventDefault();
document.ondrop = reporting((event) => {
  const { files, items } = event.dataTransfer;
  if (files.length === 0) return;
  event.preventDefault();
  if (files.length > 1) throw new Error("Drop one file at a time.");
  if (items[0].webkitGetAsEntry()?.isDirectory) throw new Error("That is a folder. Drop one of its files.");
  return transcribe(files[0]);
});
$("prompt").onchange = reporting(() => job && !recorder && transcribe(job.file));
$("key").oninput = () => say("");
$("retry").onsubmit = reporting((event) => {
  event.preventDefault();
  return job && transcribe(job.file);
});
$("copy").onclick = reporting(copy);
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = () => {
    const { format } = button.dataset;
    download(new Blob([formats[format](transcript)]), `${job.file.name.replace(/\.[^.]*$/, "")}.${format}`);
    transcript.hasUnsavedEdits = false;
  };
}
window.onbeforeunload = (event) => {
  if (recorder || (recording && !recording.isSaved) || transcript?.hasUnsavedEdits) event.preventDefault();
};

fetch("health").then(async (response) => {
  const health = await response.json();
  limits = health.limits;
  $("limits").textContent = `Up to ${limits.megabytes} MB and ${limits.minutes} minutes.`;
  if (health.needs_key) $("login").hidden = false;
});
