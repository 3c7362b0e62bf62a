"use strict";
// Draws one spec's timeline. Every string of the run goes in through element(), and so as text.

// The kinds of mark, the most telling first. Requests and events go above a lane's bar, and changes on it.
const KINDS = ["refusal", "message", "launch", "eviction", "deletion", "forgery", "controller", "taint", "condition", "event", "call", "change", "poll"];
const isAbove = (mark) => ["refusal", "message", "launch", "eviction", "deletion", "event"].includes(mark.kind);
// Polling goes on all the time, so only its tip counts it.
const showsRepeats = (mark) => mark.repeats && mark.kind !== "poll";
// A label cut shorter than this would say nothing.
const LEAST_LETTERS = 9;
// In pixels.
const MARK_WIDTH = 13, LETTER_WIDTH = 6, TICK_GAP = 70, MARGINS = 32, LEAST_TRACK = 360;

// details maps an element to the marks that its tip lists.
const details = new WeakMap();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const seconds = (millis) => `+${(millis / 1000).toFixed(1)}s`;

function wording(mark) {
  const repeats = mark.repeats ? ` (${mark.repeats + 1} times, until ${seconds(mark.until)})` : "";
  return (mark.of ? `${mark.of}: ` : "") + mark.text + repeats;
}

// Scale places times on a track.
class Scale {
  constructor(end, width) {
    this.end = Math.max(end, 1000);
    this.width = width;
  }

  x(millis) {
    return (millis / this.end) * this.width;
  }

  place(item, from, to) {
    item.style.left = `${this.x(from)}px`;
    if (to !== undefined) item.style.width = `${this.x(to - from)}px`;
    return item;
  }

  ticks() {
    const least = (this.end * TICK_GAP) / this.width;
    const round = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5];
    const gap = round.find((gap) => gap >= least) ?? Math.ceil(least / 6e5) * 6e5;
    return Array.from({ length: Math.floor(this.end / gap) + 1 }, (_, i) => i * gap);
  }
}

function row(className, name, items) {
  return element("div", `row ${className}`, element("div", "name", ...name), element("div", "track", ...items));
}

// heap joins the marks that would overlap. A heap stands where its most telling kind first occurs, and is labelled by the last of that kind.
function heap(marks, scale) {
  const heaps = [];
  for (const mark of marks) {
    const last = heaps.at(-1);
    if (!last || scale.x(mark.at - last.at) >= MARK_WIDTH) {
      heaps.push({ at: mark.at, lead: mark, marks: [mark] });
      continue;
    }
    last.marks.push(mark);
    if (KINDS.indexOf(mark.kind) < KINDS.indexOf(last.lead.kind)) Object.assign(last, { at: mark.at, lead: mark });
    else if (mark.kind === last.lead.kind && mark.label) last.lead = mark;
  }
  return heaps;
}

// drawMarks labels a mark on its right, or else on its left, or else in part, as room allows.
function drawMarks(marks, scale) {
  let taken = 0;
  return heap(marks, scale).map(({ at, lead, marks }, i, heaps) => {
    const button = element("button", isAbove(lead) ? "mark above" : "mark", element("i", `shape ${lead.kind}`));
    const label = (lead.label ?? "") + (showsRepeats(lead) ? ` ×${lead.repeats + 1}` : "");
    const x = scale.x(at), lettersIn = (pixels) => Math.floor((pixels - MARK_WIDTH) / LETTER_WIDTH);
    const right = lettersIn(scale.x(heaps[i + 1]?.at ?? scale.end) - x);
    let shown = "";
    if (label.length <= right) shown = label;
    else if (label && label.length <= lettersIn(x - taken - MARK_WIDTH)) button.append(element("span", "before", label));
    else if (right > LEAST_LETTERS) shown = `${label.slice(0, right - 1)}…`;
    button.append(shown);
    taken = x + shown.length * LETTER_WIDTH;
    button.setAttribute("aria-label", `${seconds(lead.at)} ${wording(lead)}`);
    details.set(button, marks);
    return scale.place(button, at);
  });
}

function drawLane(lane, scale) {
  const marks = lane.marks ?? [];
  const kind = lane.kind === "NodeClaim" && lane.node ? "NodeClaim and Node" : lane.kind;
  const drawn = row(`lane${lane.nested ? " nested" : ""}${lane.subject ? " subject" : ""}`,
    [element("small", "", kind), element("span", "", lane.name)], [
      ...(lane.phases ?? []).map((phase) => scale.place(element("div", `phase ${phase.name}`), phase.from, phase.to)),
      ...marks.filter(showsRepeats).map((mark) => scale.place(element("div", `repeats ${mark.kind}`), mark.at, mark.until)),
      ...drawMarks(marks.filter(isAbove), scale),
      ...drawMarks(marks.filter((mark) => !isAbove(mark)), scale),
    ]);
  drawn.firstChild.title = `${lane.kind} ${lane.name}${lane.node ? `\nNode ${lane.node}` : ""}`;
  return drawn;
}

function drawStep(step, scale, className) {
  const drawn = scale.place(element("div", className, step.name), step.from, step.to);
  drawn.tabIndex = 0;
  details.set(drawn, [{ at: step.from, kind: "step", text: `${step.name} (until ${seconds(step.to)})` }]);
  return drawn;
}

// drawFailure hangs the assertion's text from its line, shifted as far as it takes to stay on the track.
function drawFailure(at, { reason, invariant }, scale) {
  const flag = element("div", "failure", reason);
  flag.style.translate = `${(-100 * at) / scale.end}%`;
  const name = [element("small", "", `${invariant ? "Broken invariant" : "Failing assertion"} at ${seconds(at)}`), element("span", "", invariant ?? "")];
  return element("div", "foot", row("", name, [scale.place(element("div", "failure-line"), at), scale.place(flag, at)]));
}

// drawTimeline fills the scroller. The verdict has the failure's reason and invariant, and says whether the history is damaged.
function drawTimeline(scroller, timeline, verdict, zoom) {
  const drawn = element("div", "timeline");
  scroller.replaceChildren(drawn);
  const names = parseFloat(getComputedStyle(drawn).getPropertyValue("--names"));
  const end = Math.max(timeline.end, timeline.failure ?? 0);
  const scale = new Scale(end, Math.max(scroller.clientWidth - names - MARGINS, LEAST_TRACK) * zoom);
  drawn.style.setProperty("--track", `${scale.width}px`);

  const steps = (timeline.steps ?? []).map((step) => drawStep(step, scale, "step"));
  const backdrop = element("div", "backdrop", ...scale.ticks().map((at) => scale.place(element("div", "gridline"), at)));
  const shade = (className, name, from, to) => {
    steps.push(drawStep({ name, from, to }, scale, "step after"));
    backdrop.append(scale.place(element("div", className), from, to));
  };
  if (timeline.teardown !== undefined) shade("teardown", "teardown", timeline.teardown, timeline.end);
  if (verdict.damaged && end > timeline.end) shade("unread", "could not be read", timeline.end, end);
  const ticks = scale.ticks().map((at) => scale.place(element("span", "tick", `${at / 1000}s`), at));
  drawn.append(backdrop,
    element("div", "head", row("axis", [], ticks), row("steps", [element("small", "", "Steps of the spec")], steps)),
    ...(timeline.lanes ?? []).map((lane) => drawLane(lane, scale)));
  if (timeline.failure !== undefined) {
    backdrop.append(scale.place(element("div", "failure-line"), timeline.failure));
    drawn.append(drawFailure(timeline.failure, verdict, scale));
  }
}
