// The viewer: one sample at a time, with its facts. It shows what the state's `sample` names.
"use strict";

const viewer = {
  dialog: byId("viewer"),
  picture: new Picture(byId("stage"), { isSmall: false }),
  row: -1,

  /** The links of the case or the list that the viewer was opened from, which it stays within. */
  get members() {
    const cases = [...document.querySelectorAll("[data-case]")];
    const list = cases.find(({ dataset }) => dataset.case === state.get("case"));
    return [...(list?.querySelectorAll("[data-row]") ?? [])];
  },

  get sequence() {
    const rows = this.members.map(({ dataset }) => Number(dataset.row));
    return rows.length ? rows : catalogue.select().rows;
  },

  async update() {
    const key = state.get("sample");
    if (catalogue.columns.key?.[this.row] !== key) this.row = catalogue.columns.key?.indexOf(key) ?? -1;
    if (this.row < 0) return this.dialog.close();
    if (!this.dialog.open) this.dialog.showModal();
    this.describe();
    const number = catalogue.columns.picture[this.row];
    byId("undrawn").hidden = number !== null;
    const isShown = await this.picture.show(number, state.layer);
    byId("zooms").hidden = byId("viewed-layer").hidden = !this.picture.drawing;
    if (!isShown) return;
    this.describeLayer();
    this.applyZoom();
  },

  describe() {
    const { row, sequence, members } = this;
    const { key, path, height, width, detail } = catalogue.columns;
    const place = sequence.indexOf(row);
    const within = members.length ? ` in ${state.get("case").replace(/-(\d+)$/, " $1")}` : "";
    byId("position").textContent = place < 0 ? "" : `${numeral(place + 1)} of ${numeral(sequence.length)}${within}`;
    byId("viewed-key").textContent = key[row];
    byId("viewed-detail").textContent = detail?.[row] ?? "";
    const verdict = members[place]?.querySelector(".badge")?.cloneNode(true) ?? "";
    byId("viewed-badges").replaceChildren(verdict, ...catalogue.badgesOf(row));
    if (byId("draw-flag")) byId("draw-flag").textContent = `--draw '${key[row].replaceAll("'", "'\\''")}'`;

    const facts = [
      ...catalogue.facets
        .filter((facet) => !facet.isBadge && facet.name !== "drawn")
        .filter((facet) => facet.name !== "class" || catalogue.columns.picture[row] === null)
        .map((facet) => [facet.title, catalogue.choicesOf(facet, row).map(({ title }) => title).join(", ")]),
      ["Original height × width", `${height[row]} × ${width[row]}`],
      ...catalogue.figuresOf(row).values(),
      ["File", path[row]],
    ];
    const entries = facts.filter(([, value]) => value);
    byId("viewed-facts").replaceChildren(
      ...entries.map(([title, value]) => element("div", "", element("dt", "", title), element("dd", "", value))),
    );
  },

  describeLayer() {
    const { layer, drawing } = this.picture;
    const isOfOne = settings.models.length > 1 && state.layer !== "labels";
    const whose = isOfOne ? ` of ${state.get("of").toUpperCase()}` : "";
    byId("viewed-layer").querySelector("h3").textContent = state.get("view") + whose;
    const hatched = layer.hatched ? [["ignored", "repeating-linear-gradient(45deg, #888 0 1px, #0000 0 3px)", ""]] : [];
    const entries = [...layer.legend, ...hatched].map(([name, colour, amount]) => {
      const dot = element("i", "dot");
      dot.style.setProperty("--colour", colour ?? "conic-gradient(#38bdf8, #4ade80, #facc15, #f472b6, #38bdf8)");
      return element("li", "", dot, element("span", "name", name), element("span", "quiet", amount));
    });
    byId("legend").replaceChildren(...entries);
    const stored = `It is stored at ${drawing.height} × ${drawing.width}.`;
    const { height, width } = catalogue.columns;
    const isResized = drawing.height !== height[this.row] || drawing.width !== width[this.row];
    const isEmpty = !layer.title && !entries.length;
    const notes = [isEmpty && "There is nothing to draw.", layer.note, isResized && stored, drawing.note];
    byId("layer-note").textContent = notes.filter(Boolean).join(" ");
  },

  applyZoom() {
    if (!this.picture.drawing || !this.dialog.open) return;
    const [x, y, scale] = state.get("zoom").split("_").map(Number);
    zoom.to([x, y, scale].every(Number.isFinite) ? { x, y, scale } : this.picture.fitted);
    this.showScale();
  },

  showScale() {
    byId("scale").textContent = `${Math.round(100 * this.picture.view.scale)}%`;
  },

  /** Browsers limit how often the address may change, so it follows the zoom after a moment. */
  rememberZoom() {
    const { x, y, scale } = this.picture.view;
    if (zoom.isFitted) state.values.delete("zoom");
    else state.values.set("zoom", [x.toFixed(2), y.toFixed(2), scale.toFixed(4)].join("_"));
    this.showScale();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => history.replaceState(null, "", `#${state.values}`), 150);
  },

  open(row, within = null) {
    state.set({ sample: catalogue.columns.key[row], case: within, zoom: null }, { isStep: true });
  },

  step(by) {
    const { sequence } = this;
    const row = sequence.at((sequence.indexOf(this.row) + by) % sequence.length);
    if (row !== undefined) state.set({ sample: catalogue.columns.key[row], zoom: null });
  },

  close() {
    state.set({ sample: null, case: null, zoom: null }, { isStep: true });
  },

  /** Names the shape under the pointer, and gives the pointer's place in the image. */
  point(event) {
    if (!this.picture.drawing) return;
    const { x, y } = zoom.pointAt(zoom.offsetOf(event));
    const group = document.elementFromPoint(event.clientX, event.clientY)?.closest(".shapes g");
    this.pointed?.classList.remove("is-pointed");
    this.pointed = group;
    group?.classList.add("is-pointed");
    const isInside = x >= 0 && y >= 0 && x < this.picture.drawing.width && y < this.picture.drawing.height;
    const parts = [group?.shape.about, isInside && `x=${Math.floor(x)}, y=${Math.floor(y)}`];
    byId("pointed").textContent = parts.filter(Boolean).join(" · ");
  },

  press({ key, shiftKey }) {
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
    const control = (selector) => this.dialog.querySelector(selector);
    const button = {
      "+": "[data-zoom=in]",
      "=": "[data-zoom=in]",
      "-": "[data-zoom=out]",
      0: "[data-zoom=fit]",
      1: "[value=labels]",
      2: "[value=prediction]",
      3: "[value=errors]",
      M: "[data-state=of][aria-pressed=false]",
    }[key.toUpperCase()];
    if (arrow && (shiftKey || arrow[1])) zoom.by(1, { x: 80 * arrow[0], y: 80 * arrow[1] }, { x: 0, y: 0 });
    else if (arrow) this.step(arrow[0]);
    else {
      const target = control(button ?? `[aria-keyshortcuts="${CSS.escape(key.toUpperCase())}"]`);
      target?.click();
      return Boolean(target);
    }
    return true;
  },
};

const zoom = new Zoom(viewer.picture, () => viewer.rememberZoom());

addEventListener("statechange", () => {
  byId("pointed").textContent = "";
  viewer.update();
});
new ResizeObserver(() => viewer.applyZoom()).observe(byId("stage"));
for (const type of ["pointermove", "pointerup"]) byId("stage").addEventListener(type, (event) => viewer.point(event));

onClick("[data-row]", (link) => viewer.open(Number(link.dataset.row), link.closest("[data-case]")?.dataset.case));
onClick("[data-step]", (button) => viewer.step(Number(button.dataset.step)));
onClick("[data-zoom]", (button) => zoom.by({ in: 1.6, out: 1 / 1.6, fit: 0 }[button.dataset.zoom]));
onClick("#close", () => viewer.close());
viewer.dialog.addEventListener("close", () => {
  if (viewer.row >= 0 && !viewer.dialog.open) viewer.close();
});
document.addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (viewer.dialog.open && isPlain && viewer.press(event)) event.preventDefault();
});
