// A recording, and its words while they are spoken.

const ADVICE = {
  NotAllowedError:
    "The microphone is blocked. Allow it under the icon beside this page's address, and press " +
    "Record again; or choose a file.",
  NotFoundError: "No microphone was found. Plug one in, or choose a file.",
};

/** `onWords(settled, provisional)` is called as they come, and `onStop(file)` at the end. */
export async function record(key, onWords, onStop) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost or over HTTPS. Choose a file.");
  }
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(({ name }) => {
    throw new Error(ADVICE[name] ?? "The microphone is in use or broken. You can choose a file.");
  });
  const recorder = new MediaRecorder(stream);
  const parts = [];
  const file = () => {
    const extension = /mp4|ogg/.exec(parts[0]?.type)?.[0] ?? "webm";
    return new File(parts, `recording.${extension}`);
  };
  // If this fails, the recording is still transcribed when it ends.
  const listening = listen(stream, key, onWords).catch(() => () => {});
  recorder.ondataavailable = ({ data }) => parts.push(data);
  recorder.onstop = () => {
    listening.then((stop) => stop());
    stream.getTracks().forEach((track) => track.stop());
    onStop(file());
  };
  recorder.start(500);
  return { file, stop: () => recorder.stop() };
}

async function listen(stream, key, onWords) {
  const context = new AudioContext();
  await context.audioWorklet.addModule("page/samples.js");
  const hex = [...key].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const socket = new WebSocket(new URL(".", location).href.replace("http", "ws"), [`key.${hex}`]);
  const early = [JSON.stringify({ config: { sample_rate: context.sampleRate } })];
  socket.onopen = () => early.splice(0).forEach((message) => socket.send(message));
  let settled = "";
  socket.onmessage = ({ data }) => {
    const { text, partial = "" } = JSON.parse(data);
    if (text) settled += `${text} `;
    onWords(settled, partial);
  };
  const node = new AudioWorkletNode(context, "samples", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });
  node.port.onmessage = ({ data }) => {
    if (socket.readyState === WebSocket.CONNECTING) early.push(data);
    if (socket.readyState === WebSocket.OPEN) socket.send(data);
  };
  context.createMediaStreamSource(stream).connect(node);
  return () => {
    socket.close();
    context.close();
  };
}
