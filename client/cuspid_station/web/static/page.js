// Following the station, and choosing which exposure is on the screen.

import { button, byId, counted, fill, html } from "./dom.js";
import * as panels from "./panels.js";
import * as viewer from "./viewer.js";

const PARTS = {
  server: "The analysis server is down. Images are kept until it is back.",
  pacs: "Results are not reaching the PACS.",
  out: "Results are not reaching the output folder.",
  disk: "This screen may not show the latest exposure.",
  folder: "This screen may not show the latest exposure.",
};
const token = new URLSearchParams(location.search).get("token");
let board = null;
let picked = null; // An exposure chosen from a list. Without one, the newest is shown.
let shown = null;

async function ask(path, { method = "GET", body, patienceMs = 6000 } = {}) {
  const response = await fetch(`/api/${path}`, {
    method,
    body: JSON.stringify(body),
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    signal: AbortSignal.timeout(patienceMs),
  });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { answered: true });
  return response;
}

async function send(path, method, body) {
  const saved = await ask(path, { method, body }).then(() => true, () => false);
  if (shown) shown.unsaved = !saved;
  draw();
}

function wanted() {
  const listed = board ? [...board.today, ...board.set_aside, ...board.to_review] : [];
  const held = picked && board && (listed.find((each) => each.id === picked.id) ?? picked);
  return held || board?.today[0];
}

/** Everything about the earlier exposure leaves the screen before anything new is asked for. */
function update() {
  const listed = wanted();
  if (listed?.id !== shown?.listed.id || listed?.received !== shown?.listed.received) {
    viewer.clearPicture();
    URL.revokeObjectURL(shown?.overlay);
    // Emptied, so that no button that still acts on the earlier exposure is kept.
    for (const part of ["checks", "findings", "grade", "chart"]) fill(part);
    shown = listed ? { listed } : null;
  }
  if (shown) {
    shown.listed = listed;
    loadPicture(shown);
    loadDetail(shown);
  }
  draw();
}

async function loadPicture(mine) {
  const { id, study, state, files } = mine.listed;
  // Which slices of a pair or series are shown depends on the report.
  const marked = study !== "panoramic" && state === "analysed";
  const edition = marked ? `analysed with ${files}` : "as it came";
  if (mine.pictured === edition) return;
  mine.pictured = edition;
  mine.overlay = URL.revokeObjectURL(mine.overlay);
  const stillWanted = () => mine === shown && mine.pictured === edition;
  const fetched = async (part) => (await ask(`exposures/${id}/${part}`, { patienceMs: 30000 })).blob();
  try {
    await viewer.showPicture(await fetched("picture"), stillWanted);
    const overlay = marked && (await fetched("overlay"));
    if (overlay && stillWanted()) {
      mine.overlay = URL.createObjectURL(overlay);
      draw();
    }
  } catch (error) {
    // A damaged file has no picture, however often we ask.
    if (!error.answered && stillWanted()) mine.pictured = null;
  }
}

async function loadDetail(mine) {
  if (!picked && mine.detail?.exposure.revision >= mine.listed.revision) return;
  try {
    const detail = await (await ask(`exposures/${mine.listed.id}`)).json();
    if (!(mine.detail?.exposure.revision > detail.exposure.revision)) mine.detail = detail;
    draw();
  } catch (error) {
    if (error.answered && picked && mine === shown) pick(null); // It has expired.
  }
}

function pick(listed) {
  picked = listed;
  update();
}

function draw() {
  document.body.dataset.showing = shown ? "exposure" : board ? "lists" : "nothing";
  const exposure = shown?.detail?.exposure ?? shown?.listed;
  const report = exposure?.state === "analysed" ? exposure.result : undefined;
  panels.drawWho(exposure);
  const panoramic = exposure?.study === "panoramic";
  if (panoramic) viewer.drawMarks(report, exposure.judgement);
  else viewer.drawOverlay(shown?.overlay);
  fill("evidence", report && `Evidence: ${shown.detail.evidence}`);
  drawAlerts();
  if (board) drawLists();
  if (!exposure) return;
  const judge = (change) => send(`exposures/${exposure.id}/judgement`, "PATCH", change);
  if (panoramic) panels.drawQuality(exposure, report, board.advice, judge);
  else panels.drawSummary(exposure, report, shown.detail?.titles);
  panels.drawGrade(exposure, judge);
  panels.drawFindings(exposure, report, shown.detail?.titles, judge, panoramic && viewer.zoomTo);
  panels.drawChart(exposure, report, judge);
}

function drawAlerts() {
  if (!board) return fill("alerts");
  const { alerts, backlog, set_aside, today } = board;
  const due = { server: backlog.waiting, pacs: backlog.pacs, out: backlog.out };
  const line = (kind, lead, ...rest) => html("p", { class: kind }, html("b", {}, lead), rest);
  const act = ({ id }, action, label) =>
    button(`${action}-${id}`, undefined, () => send(`exposures/${id}/${action}`, "POST"), {}, label);
  const waiting = (part) => (due[part] ? ` ${due[part]} waiting.` : "");
  fill("alerts",
    shown?.unsaved && line("fault", "That tap was not saved."),
    Object.entries(alerts).map(([part, message]) => line("fault",
      (PARTS[part] ?? `The ${part} has failed.`) + waiting(part), message.replaceAll("`", ""))),
    Object.entries({ server: "analysis", pacs: "the PACS", out: "the output folder" }).map(
      ([part, place]) => !alerts[part] && due[part] > 1 && line("", `${due[part]} waiting for ${place}.`)),
    set_aside.slice(0, 1).map((each) => line("found", `${counted(backlog.set_aside, "image")} set aside.`,
      `${panels.nameOf(each)}, ${panels.timeOf(each)}`, act(each, "retry", "Try again"), act(each, "dismiss", "Dismiss"))),
    picked && today[0] && today[0].id !== picked.id && line("", "This is an earlier exposure.",
      button("newest", undefined, () => pick(null), { "data-key": "Home" }, "Show the newest")));
}

function drawLists() {
  const lists = { today: "Today", set_aside: "Set aside", to_review: "To review for names" };
  const entry = (list, each) =>
    button(`${list}-${each.id}`, each.id === shown?.listed.id,
      () => pick(each), {},
      html("bdi", {}, panels.nameOf(each)), html("b", {}, each.judgement.grade),
      html("small", { class: each.state },
        `${panels.timeOf(each)} · ${panels.STATES[each.state] ?? each.summary}`));
  fill("lists", Object.entries(lists).map(([list, title]) => board[list].length > 0 && [
    html("h3", {}, title), board[list].map((each) => entry(list, each)),
  ]));
}

function setView(view) {
  document.body.dataset.view = view;
  history.replaceState(null, "", `#${view}`);
  for (const tab of document.querySelectorAll("nav button")) tab.ariaPressed = tab.dataset.view === view;
  viewer.reset();
  pick(null);
}

async function follow() {
  for (;;) {
    try {
      board = await (await ask(`board?after=${board?.version ?? 0}`)).json();
      fill("idle", "Waiting for an exposure");
      fill("notice", board.notice);
    } catch {
      board = null; // An exposure may be taken meanwhile, so the last result must not stay up.
      fill("idle", html("span", { class: "fault" }, "The station is not answering"));
    }
    update();
    if (!board) await new Promise((resume) => setTimeout(resume, 500));
  }
}

for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => setView(tab.dataset.view);
document.onkeydown = ({ key, ctrlKey, metaKey, altKey, repeat }) => {
  if (ctrlKey || metaKey || altKey || repeat) return;
  const step = { j: 1, k: -1 }[key];
  const entries = [...byId("lists").querySelectorAll("button")];
  const target = step
    ? entries[entries.findIndex((each) => each.ariaPressed === "true") + step]
    : document.querySelector(`[data-key="${CSS.escape(key === "=" ? "+" : key)}" i]`);
  if (target?.checkVisibility()) target.click();
};
setView(location.hash === "#reading" ? "reading" : "exposure");
follow();
