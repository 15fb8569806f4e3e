// Runs beside the sound card, and hands the microphone's sound on as 16-bit samples.

const CHUNK = Math.round(sampleRate / 10);

registerProcessor(
  "samples",
  class extends AudioWorkletProcessor {
    chunk = new Int16Array(CHUNK);
    filled = 0;

    process([[samples = []]]) {
      for (const sample of samples) {
        this.chunk[this.filled++] = 32767 * Math.max(-1, Math.min(sample, 1));
        if (this.filled < CHUNK) continue;
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
      return true;
    }
  },
);
