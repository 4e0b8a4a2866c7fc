// The radiograph, with zoom, window and level, and the marks over it.

import { byId, fill, html, svg } from "./dom.js";

const MOST_ZOOM = 12;
const [viewer, sheet, picture] = ["viewer", "sheet", "picture"].map(byId);
let size = { width: 2, height: 1 };
let zoom, centre;

function look(newZoom, x, y) {
  zoom = Math.min(Math.max(newZoom, 1), MOST_ZOOM);
  const [width, height] = [size.width / zoom, size.height / zoom];
  const within = (at, span, whole) => Math.min(Math.max(at, span / 2), whole - span / 2);
  centre = { x: within(x, width, size.width), y: within(y, height, size.height) };
  const corner = `${centre.x - width / 2} ${centre.y - height / 2}`;
  sheet.setAttribute("viewBox", `${corner} ${width} ${height}`);
  sheet.style.setProperty("--unit", `${width / 64}px`);
}

function shade() {
  const [width, level] = [byId("window").valueAsNumber, byId("level").valueAsNumber];
  for (const channel of sheet.querySelectorAll("[type=linear]")) {
    channel.setAttribute("slope", 256 / width);
    channel.setAttribute("intercept", 0.5 - level / width);
  }
  picture.style.filter = width === 256 && level === 128 ? "" : "url(#tone)";
}

export function reset() {
  for (const slider of ["window", "level"].map(byId)) slider.value = slider.defaultValue;
  shade();
  look(1, 0, 0);
}

export function clearPicture() {
  URL.revokeObjectURL(picture.getAttribute("href"));
  picture.removeAttribute("href");
  delete picture.dataset.loaded;
  reset();
}

/** `stillWanted` is asked after decoding, because another exposure may have come meanwhile. */
export async function showPicture(blob, stillWanted) {
  const image = new Image();
  image.src = URL.createObjectURL(blob);
  await image.decode();
  if (!stillWanted()) return URL.revokeObjectURL(image.src);
  size = { width: image.width, height: image.height };
  clearPicture();
  picture.setAttribute("href", image.src);
}

export function zoomTo([x0, y0, x1, y1]) {
  look(size.height / (y1 - y0) / 2.5, (x0 + x1) / 2, (y0 + y1) / 2);
}

/** Other studies' marks come as a picture. It holds the R and L marks, so both views show it. */
export function drawOverlay(url) {
  byId("marks").classList.remove("reading");
  fill("marks", url && svg("image", { href: url }));
  fill("sides");
}

export function drawMarks(report, said) {
  byId("marks").classList.add("reading");
  const number = ({ number, box: [x0, y0, x1, y1] }) =>
    svg("text", { x: (x0 + x1) / 2, y: number < 30 ? y0 : y1, dy: number < 30 ? "-.3em" : "1em" },
      `${number}`);
  const frame = ([x0, y0, x1, y1], kind, label) =>
    svg("g", { class: kind },
      svg("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0, rx: (x1 - x0) / 24 }),
      svg("text", { x: (x0 + x1) / 2, y: y1, dy: "1.1em" }, label));
  const findings = report?.findings ?? [];
  const teeth = report?.teeth ?? [];
  const framed = (tooth) => said.missed[tooth.number] || findings.some((f) => f.tooth === tooth.number);
  fill("marks",
    teeth.filter((tooth) => !framed(tooth)).map(number),
    teeth.filter((tooth) => said.missed[tooth.number]).map((t) => frame(t.box, "added", `${t.number}`)),
    findings.map((each, index) => frame(each.box,
      said.findings[index] === false ? "rejected" : "found", `${each.tooth ?? `Box ${index + 1}`}`)));
  const basis = report?.laterality === "from_dicom" ? "from DICOM" : "assumed";
  const sides = !report ? [] : report.patient_right === "image_left" ? ["R", "L"] : ["L", "R"];
  fill("sides", sides.map((side) => html("span", {}, html("b", {}, side), ` ${basis}`)));
}

picture.onload = () => (picture.dataset.loaded = "");
byId("zoom-in").onclick = () => look(zoom * 1.5, centre.x, centre.y);
byId("zoom-out").onclick = () => look(zoom / 1.5, centre.x, centre.y);
byId("reset").onclick = reset;
byId("window").oninput = byId("level").oninput = shade;
byId("show-marks").onclick = ({ currentTarget }) => {
  currentTarget.ariaPressed = !byId("marks").classList.toggle("off");
};
viewer.onwheel = (event) => {
  event.preventDefault();
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(sheet.getScreenCTM().inverse());
  const factor = Math.min(Math.exp(-event.deltaY / 500), MOST_ZOOM / zoom);
  look(zoom * factor, at.x + (centre.x - at.x) / factor, at.y + (centre.y - at.y) / factor);
};
viewer.onpointermove = ({ buttons, movementX, movementY }) => {
  const scale = sheet.getScreenCTM().a;
  if (buttons === 1) look(zoom, centre.x - movementX / scale, centre.y - movementY / scale);
};
viewer.onkeydown = (event) => {
  const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  if (!(event.key in steps)) return;
  event.preventDefault();
  const [x, y] = steps[event.key].map((step) => (step * size.width) / zoom / 12);
  look(zoom, centre.x + x, centre.y + y);
};
reset();
