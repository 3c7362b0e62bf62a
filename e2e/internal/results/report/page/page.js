// Opens specs, follows links to them, filters them, and shows the details of a mark.

const specs = [...document.querySelectorAll("details.spec")];
const search = document.querySelector("search");
const tip = document.querySelector("body > .tip");

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
  const source = new ReadableStream({ start(stream) { stream.enqueue(bytes); stream.close(); } });
  const reader = source.pipeThrough(new DecompressionStream("gzip")).pipeThrough(new TextDecoderStream()).getReader();
  let json = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) json += part.value;
  return JSON.parse(json);
}

async function showTimeline(spec) {
  const figure = spec.querySelector("figure[data-timeline]");
  if (!figure) return;
  const { timeline: packed, invariant, damaged } = figure.dataset;
  delete figure.dataset.timeline;
  const timeline = await unpack(packed);
  const verdict = { reason: spec.querySelector(".reason")?.textContent ?? "", invariant, damaged: damaged !== undefined };
  const scroller = element("div", "scroller");
  figure.classList.toggle("cloud", (timeline.lanes ?? []).some((lane) => lane.cloud));
  figure.replaceChildren(scroller, document.querySelector("template.legend").content.cloneNode(true));
  if (timeline.notes) figure.prepend(element("p", "callout skipped", timeline.notes.join(" ")));

  const zoom = figure.querySelector("select");
  let width;
  const draw = () => {
    const top = scroller.scrollTop;
    width = scroller.clientWidth;
    drawTimeline(scroller, timeline, verdict, Number(zoom.value));
    scroller.scrollTop = top;
  };
  draw();
  zoom.addEventListener("change", () => {
    draw();
    scroller.scrollLeft = (scroller.querySelector(".failure-line")?.offsetLeft ?? 0) - width / 3;
  });
  // A closed spec has no width, and a scroll bar takes some.
  new ResizeObserver(() => requestAnimationFrame(() => [0, width].includes(scroller.clientWidth) || draw())).observe(scroller);
  const subject = scroller.querySelector(".subject");
  if (subject) scroller.scrollTop = subject.offsetTop - scroller.clientHeight / 2;
}

function filter() {
  const words = search.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  const statuses = [...search.querySelectorAll(":checked")].map((box) => box.value);
  for (const spec of specs) {
    const said = spec.querySelector("summary").textContent.toLowerCase();
    spec.hidden = !statuses.includes(spec.dataset.status) || !words.every((word) => said.includes(word));
  }
  for (const area of document.querySelectorAll(".area")) area.hidden = !area.querySelector(".spec:not([hidden])");
  document.querySelector(".nothing").hidden = specs.some((spec) => !spec.hidden);
}

// follow opens what a fragment names, even if the filter hides it.
function follow(fragment) {
  const id = new URLSearchParams(`id=${fragment.slice(1)}`).get("id"); // unlike decodeURIComponent, it takes a stray %
  const target = document.getElementById(id);
  if (!target?.matches(".spec, .area")) return;
  if (target.hidden) {
    search.querySelector("[type=search]").value = "";
    for (const box of search.querySelectorAll("[type=checkbox]")) box.checked = true;
    filter();
  }
  target.open = true;
  (target.matches(".spec") ? showTimeline(target) : Promise.resolve()).then(() => target.scrollIntoView());
}

let described;

function describe(target) {
  const owner = target?.closest(".mark, .step");
  if (owner === described || tip.contains(target)) return;
  described?.removeAttribute("aria-describedby");
  described = owner;
  tip.hidden = !owner;
  if (!owner) return;
  owner.setAttribute("aria-describedby", tip.id);
  tip.replaceChildren(...details.get(owner).flatMap((mark) =>
    [element("time", "", seconds(mark.at)), element("i", `shape ${mark.kind}`), element("span", "", wording(mark))]));
  placeTip();
}

// placeTip lets the tip touch its mark, so that the pointer can move into it to scroll or to copy.
function placeTip() {
  if (!described) return;
  const box = described.getBoundingClientRect(), { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = box.bottom + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(8, Math.min(box.left, clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${fitsBelow ? box.bottom : Math.max(0, box.top - tip.offsetHeight)}px`;
}

for (const spec of specs) spec.addEventListener("toggle", () => spec.open && showTimeline(spec));
search.hidden = false;
search.addEventListener("input", filter);
for (const type of ["pointerover", "focusin"]) document.addEventListener(type, (event) => describe(event.target));
document.addEventListener("scroll", placeTip, { capture: true, passive: true });
document.addEventListener("keydown", (event) => event.key === "Escape" && describe(null));
// A click on the link that is already in the address bar changes no hash.
document.addEventListener("click", (event) => event.target.hash === location.hash && follow(location.hash));
addEventListener("hashchange", () => follow(location.hash));
follow(location.hash);
