const MARGIN = 0.12; // seconds played on each side of a word, whose times are tight
const $ = (id) => document.getElementById(id);

let latest = null; // the last file given: an answer about an earlier one is dropped
let shown = null; // { file, prompt, sound } of the transcript on the page
let recorder = null;
let context = null;
let playing = null;

function say(message, isError = false) {
  $("status").textContent = message;
  $("status").classList.toggle("error", isError);
}

/** Wraps an event handler, so that what goes wrong in it is shown. */
const reporting = (handler) => async (event) => {
  try {
    await handler(event);
  } catch (error) {
    say(error.message, true);
  }
};

async function request({ file, prompt }, format) {
  const body = new FormData();
  body.set("file", file);
  body.set("prompt", prompt);
  body.set("response_format", format);
  body.set("timestamp_granularities[]", "word");
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value}` } : {};
  const response = await fetch("v1/audio/transcriptions", { method: "POST", body, headers }).catch(
    () => Promise.reject(new Error(`${file.name} could not be sent. Is the server running?`)),
  );
  $("login").hidden = response.status !== 401;
  if (response.status === 401) $("key").focus();
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Error(`${file.name}: ${answer?.error?.message ?? `error ${response.status}`}`);
}

async function transcribe(file) {
  const job = (latest = { file, prompt: $("prompt").value });
  say(`Transcribing ${file.name}…`);
  $("again").hidden = true;
  try {
    const result = await (await request(job, "verbose_json")).json();
    if (job === latest) show(job, result);
  } catch (error) {
    if (job !== latest) return;
    $("again").hidden = false; // a recording exists nowhere else
    throw error;
  }
}

function show(job, { words, duration }) {
  shown = job;
  $("name").textContent = job.file.name;
  $("words").replaceChildren();
  for (const word of words) $("words").append(wordButton(word), " ");
  $("words").firstElementChild?.setAttribute("tabindex", "0");
  $("result").hidden = words.length === 0;
  say(words.length ? `${words.length} words in ${duration.toFixed(1)} s.` : "No speech was heard.");
}

function wordButton({ word, start, end, confidence }) {
  const button = document.createElement("button");
  button.textContent = word;
  button.tabIndex = -1;
  button.title = `${start.toFixed(2)} s, confidence ${confidence.toFixed(2)}`;
  button.style.setProperty("--doubt", (1 - confidence).toFixed(2));
  button.classList.toggle("doubtful", confidence < 0.5);
  button.onclick = reporting(() => play(button, start, end));
  return button;
}

async function play(button, start, end) {
  // Decoded whole, because an <audio> element cannot seek in a fresh recording.
  context ??= new AudioContext({ sampleRate: 16000 });
  shown.sound ??= shown.file.arrayBuffer().then((bytes) => context.decodeAudioData(bytes));
  const buffer = await shown.sound.catch(() =>
    Promise.reject(new Error("This browser cannot play that kind of file.")),
  );
  playing?.stop();
  const source = (playing = new AudioBufferSourceNode(context, { buffer }));
  source.connect(context.destination);
  source.onended = () => button.classList.remove("playing");
  button.classList.add("playing");
  const from = Math.max(start - MARGIN, 0);
  source.start(0, from, end + MARGIN - from);
}

async function download(format) {
  const job = shown;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(job, format)).blob());
  link.download = `${job.file.name.replace(/\.[^.]*$/, "")}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function record() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
  }
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) =>
    Promise.reject(new Error(`The microphone is not available: ${error.message}`)),
  );
  if (recorder) return stream.getTracks().forEach((track) => track.stop()); // a double click
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = reporting(({ data }) => {
    stream.getTracks().forEach((track) => track.stop());
    recorder = null;
    showRecorder();
    return transcribe(new File([data], "recording"));
  });
  recorder.start();
  showRecorder();
  say("Recording. Press Stop when you have finished.");
}

function showRecorder() {
  $("record").textContent = recorder ? "Stop" : "Record";
  $("record").classList.toggle("recording", Boolean(recorder));
}

$("record").onclick = reporting(() => (recorder ? recorder.stop() : record()));
$("choose").onclick = () => $("file").click();
$("file").onchange = reporting(() => {
  const [file] = $("file").files;
  $("file").value = ""; // or choosing the same file again would do nothing
  return file && transcribe(file);
});
document.ondragover = (event) => event.preventDefault();
document.ondrop = reporting((event) => {
  const { files } = event.dataTransfer;
  if (files.length === 0) return;
  event.preventDefault();
  if (files.length > 1) throw new Error("Drop one file at a time.");
  return transcribe(files[0]);
});
$("retry").onsubmit = reporting((event) => {
  event.preventDefault();
  return transcribe(latest.file);
});
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = reporting(() => download(button.dataset.format));
}

// The transcript is one stop for the Tab key, however many words it has.
$("words").addEventListener("focusin", ({ target }) => {
  $("words").querySelector("[tabindex='0']").tabIndex = -1;
  target.tabIndex = 0;
});
$("words").onkeydown = (event) => {
  const next = {
    ArrowLeft: event.target.previousElementSibling,
    ArrowRight: event.target.nextElementSibling,
    Home: $("words").firstElementChild,
    End: $("words").lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
};
