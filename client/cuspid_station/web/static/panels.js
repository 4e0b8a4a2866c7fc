// What is shown about one exposure. `judge(change)` records a tap; a second tap takes it back.

import { button, counted, fill, html, words } from "./dom.js";

export const STATES = {
  waiting: "Waiting for analysis",
  no_model: "No installed model fits",
  failed: "Could not analyse",
  set_aside: "Could not analyse: set aside",
};

export const nameOf = ({ patient_name, patient_id, source }) =>
  patient_name.replace(/^[\^=]+|[\^=]+$/g, "").replace(/\^+/g, ", ") ||
  patient_id || source || "No name given";

export function timeOf({ received }) {
  const moment = new Date(received * 1000);
  const today = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "medium" });
}

export function drawWho(exposure) {
  if (!exposure) return fill("who", html("h1", {}, "Cuspid"));
  const { patient_id, born, study, files, unit, received } = exposure;
  const minutes = Math.floor((Date.now() / 1000 - received) / 60);
  const facts = [
    patient_id,
    born && `born ${born.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")}`,
    study === "sinus" ? `CBCT, ${counted(files, "file")}` : study,
    unit,
    timeOf(exposure) + (minutes > 0 && minutes < 60 ? `, ${minutes} min ago` : ""),
  ];
  fill("who", html("h1", {}, nameOf(exposure)),
    html("p", {}, facts.filter(Boolean).map((fact) => html("bdi", {}, fact))));
}

/** What stands in for a report, so that "could not analyse" never looks like "nothing found". */
function noReport({ state, study, result }) {
  const slices = state === "waiting" && study === "sinus";
  return [
    html("h2", { class: state }, slices ? "Receiving a CBCT series" : STATES[state] ?? STATES.waiting),
    result?.error && html("p", { class: "faint" }, result.error.message.replaceAll("`", "")),
  ];
}

export function drawQuality(exposure, report, advice, judge) {
  const said = exposure.judgement.checks;
  const verdicts = Object.keys(advice).map((name) => [
    name, said[name] ?? report?.quality[name]?.value ?? "not_assessed",
  ]);
  const kind = (value) => (["ok", "not_assessed"].includes(value) ? value : "fault");
  const faults = verdicts.filter(([, value]) => kind(value) === "fault");
  const open = verdicts.filter(([, value]) => value === "not_assessed").length;
  const clear = open === verdicts.length
    ? html("h2", {}, "Quality not assessed")
    : html("h2", { class: "ok" }, open ? `No fault in ${counted(verdicts.length - open, "check")}` : "No fault found");
  fill("verdict", !report ? noReport(exposure) : [
    faults.length ? html("h2", { class: "fault" }, `${counted(faults.length, "thing")} to correct`) : clear,
    faults.map(([name, value]) => html("p", {}, advice[name][value] ?? words(value))),
    open > 0 && html("p", { class: "faint" }, `${counted(open, "check")} not assessed: judge by eye.`),
  ]);

  const choice = (name, value) => button(`check-${name}-${value}`, said[name] === value,
    () => judge({ checks: { [name]: said[name] === value ? null : value } }),
    { "aria-label": `${words(name)}: ${words(value)}` }, value === "ok" ? "OK" : words(value));
  fill("checks", verdicts.map(([name, value]) =>
    html("div", { class: `check ${kind(value)}` },
      html("h3", {}, words(name),
        report && html("small", {}, said[name] ? "operator" : report.quality[name]?.evidence)),
      html("strong", {}, !report ? "–" : value === "ok" ? "OK" : words(value)),
      report && html("div", {}, ["ok", ...Object.keys(advice[name])].map((each) => choice(name, each))))));
}

/** Only a panoramic has quality checks, so the other studies show what they found instead. */
export function drawSummary(exposure, report, titles) {
  fill("checks");
  fill("verdict", !report ? noReport(exposure) : [
    html("h2", {}, exposure.summary),
    titles.map((title) => html("p", {}, title)),
    report.notes.map((note) => html("p", { class: "faint" }, note.message)),
    html("p", { class: "faint" }, "Quality is not assessed: judge by eye."),
  ]);
}

export function drawGrade({ judgement: { grade } }, judge) {
  fill("grade", Object.entries({ A: "acceptable", N: "not acceptable" }).map(([each, meaning]) =>
    button(`grade-${each}`, grade === each, () => judge({ grade: grade === each ? null : each }),
      { "data-key": each.toLowerCase() }, html("b", {}, each), meaning)));
}

export function drawFindings(exposure, report, titles, judge, zoomTo) {
  if (!report) return fill("findings", noReport(exposure));
  const said = exposure.judgement;
  const toggle = (id, field, value, label) => button(id, said[field] === value,
    () => judge({ [field]: said[field] === value ? null : value }), {}, label);
  const answer = (index, value, label) => button(`${label}-${index}`, said.findings[index] === value,
    () => judge({ findings: { [index]: said.findings[index] === value ? null : value } }), {}, label);
  const withheld = report.withheld.includes("findings");
  fill("findings",
    html("h2", { class: withheld ? "no_model" : "" }, exposure.summary),
    report.notes.map((note) => html("p", { class: "faint" }, note.message)),
    report.findings.map((finding, index) =>
      html("div", { class: `finding ${said.findings[index] === false ? "rejected" : "found"}` },
        button(`finding-${index}`, undefined, () => zoomTo && zoomTo(finding.box), { class: "title" },
          zoomTo && !finding.tooth && `Box ${index + 1}: `, titles[index],
          html("small", {}, `score ${finding.score.toFixed(2)}`)),
        answer(index, true, "Confirm"), answer(index, false, "Reject"))),
    !report.findings.length && !withheld && toggle("agree", "nothing_found", true, "Agree"),
    html("div", { class: "review" },
      html("p", { class: "faint" }, "Before export: does the picture show a name, number or date?"),
      toggle("no-name", "shows_name", false, "No"), toggle("has-name", "shows_name", true, "Yes")));
}

export function drawChart({ judgement: said }, report, judge) {
  if (!report?.teeth.length) return fill("chart");
  const tooth = (number) => {
    const index = report.findings.findIndex((each) => each.tooth === number);
    const seen = report.teeth.some((each) => each.number === number);
    if (index >= 0 || !seen) {
      const kind = index < 0 ? "unseen" : said.findings[index] === false ? "rejected" : "found";
      return html("span", { class: kind, title: kind }, `${number}`);
    }
    return button(`tooth-${number}`, Boolean(said.missed[number]),
      () => judge({ missed: { [number]: said.missed[number] ? null : true } }), {}, `${number}`);
  };
  const outwards = (quadrant) => [1, 2, 3, 4, 5, 6, 7, 8].map((each) => quadrant * 10 + each);
  // The chart faces the same way as the picture above it.
  const quadrants = report.patient_right === "image_left" ? [[1, 2], [4, 3]] : [[2, 1], [3, 4]];
  fill("chart",
    quadrants.map(([left, right]) =>
      html("div", {}, [...outwards(left).reverse(), ...outwards(right)].map(tooth))),
    html("p", { class: "faint" }, "Amber: a finding. Dashed: not seen. Tap a tooth to add it as impacted."));
}
