// The transcript on the page: plain text whose words can be played and corrected.

const box = document.getElementById("words");
const player = document.getElementById("player");
const LEAD = 0.1; // seconds played before a word

let transcript = null;
let spans = [];
let byTime = []; // the words' numbers; two speakers' turns can overlap
let current = 0; // the word that the Tab key stops at, and that "Edit word" edits
let marked = null;

export function show(shown, sound) {
  transcript = shown;
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(sound);
  spans = transcript.words.map(wordSpan);
  byTime = [...spans.keys()].sort((a, b) => transcript.words[a].start - transcript.words[b].start);
  box.replaceChildren();
  for (const { first, count, label } of transcript.paragraphs) {
    const paragraph = box.appendChild(document.createElement("p"));
    paragraph.dir = "auto";
    paragraph.append(label);
    for (const span of spans.slice(first, first + count)) paragraph.append(span, " ");
  }
  spans[(current = 0)]?.setAttribute("tabindex", "0");
}

function wordSpan({ word, start, confidence }, number) {
  const span = document.createElement("span");
  span.textContent = word;
  span.className = confidence < 0.5 ? "word doubtful" : "word";
  span.tabIndex = -1;
  span.dataset.number = number;
  span.title = `${start.toFixed(2)} s, confidence ${confidence.toFixed(2)}`;
  span.style.setProperty("--doubt", (1 - confidence).toFixed(2));
  return span;
}

function play() {
  player.currentTime = Math.max(transcript.words[current].start - LEAD, 0);
  player.play().catch(() => {}); // it is refused only if a pause follows at once
}

function mark() {
  const now = player.currentTime + LEAD + 0.001;
  const number = byTime.findLast((each) => transcript.words[each].start <= now);
  const span = player.ended ? null : spans[number];
  if (span === marked) return;
  marked?.classList.remove("playing");
  (marked = span)?.classList.add("playing");
}

function edit() {
  const span = spans[current];
  const word = transcript.words[current];
  if (span.hidden) return;
  const input = document.createElement("input");
  input.value = word.word;
  input.size = Math.max(word.word.length + 2, 8);
  input.ariaLabel = "Correct this word, or clear it";
  input.onblur = () => {
    input.onblur = null;
    const typed = input.value.trim().replace(/\s+/g, " ");
    if (typed !== word.word) {
      span.textContent = word.word = typed;
      span.classList.remove("doubtful");
      span.style.setProperty("--doubt", "0");
      transcript.hasUnsavedEdits = true;
    }
    input.remove();
    span.hidden = false;
  };
  input.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    if (event.key === "Escape") input.value = word.word;
    input.blur();
    span.focus();
  };
  player.pause();
  span.after(input);
  span.hidden = true;
  input.focus();
  input.select();
}

const isWord = (element) => element.classList.contains("word");

box.addEventListener("focusin", ({ target }) => {
  if (!isWord(target)) return;
  spans[current].tabIndex = -1;
  target.tabIndex = 0;
  current = Number(target.dataset.number);
});
box.onclick = ({ target }) => {
  if (!isWord(target) || !getSelection().isCollapsed) return; // the end of a drag is no click
  target.focus();
  play();
};
box.ondblclick = ({ target }) => isWord(target) && edit();
box.onkeydown = (event) => {
  const action = {
    ArrowLeft: () => spans[current - 1]?.focus(),
    ArrowRight: () => spans[current + 1]?.focus(),
    Home: () => spans[0].focus(),
    End: () => spans.at(-1).focus(),
    Enter: play,
    " ": () => (player.paused ? player.play() : player.pause()),
    F2: edit,
  }[event.key];
  if (!action || !isWord(event.target) || event.shiftKey || event.altKey) return;
  event.preventDefault();
  action();
};
document.getElementById("edit").onclick = edit;
player.ontimeupdate = mark;
player.onplay = function follow() {
  mark();
  if (!player.paused) setTimeout(follow, 50);
};
