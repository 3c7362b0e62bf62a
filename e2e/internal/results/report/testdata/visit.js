// Uses report.html as a reader would, and leaves what it saw in an attribute for browser_test.go.
(async () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const drawn = async (spec) => {
    while (!spec.querySelector(".timeline")) await new Promise((resume) => setTimeout(resume, 10));
    return all(".timeline").length;
  };
  const failed = document.getElementById("b/breaks"), passed = document.getElementById("b/holds");
  const texts = (selector) => all(selector, failed).map((found) => found.textContent);
  const seen = { DrawnAtFirst: await drawn(failed) };
  seen.Lanes = texts(".lane .name span");
  seen.Steps = texts(".step");
  [seen.Subject] = texts(".subject .name span");
  [seen.Failure] = texts(".foot");
  [seen.Explanation] = texts("pre");
  seen.Legend = texts(".legend li").includes("refused request");

  const line = failed.querySelector(".failure-line").getBoundingClientRect();
  const last = all(".subject .mark:not(.above) .shape", failed).at(-1).getBoundingClientRect();
  seen.FailureOnMark = line.height > 0 && last.left < line.left && line.right < last.right;

  // A headless window may lack the focus, and then sends no such event itself.
  const refusal = failed.querySelector(".mark:has(.refusal)"), tip = document.getElementById("tip");
  refusal.dispatchEvent(new FocusEvent("focusin", { bubbles: true }));
  seen.Tip = tip.checkVisibility() ? tip.textContent : "";
  refusal.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  seen.TipClosed = !tip.checkVisibility();

  passed.querySelector("summary").click();
  seen.DrawnAfterClick = await drawn(passed);

  const filter = document.querySelector("[type=search]");
  filter.value = "no gpu";
  filter.dispatchEvent(new Event("input", { bubbles: true }));
  seen.Filtered = all(".spec").filter((spec) => spec.checkVisibility()).map((spec) => spec.id);
  seen.Fetchers = all("[src], link, [onerror]").length;
  document.body.dataset.seen = JSON.stringify(seen);
  console.log("the visit is over");
})();
