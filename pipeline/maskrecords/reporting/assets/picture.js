// Draws a sample's picture with one layer over it, on a card or in the viewer.
"use strict";

/** Loads what `pictures.py` wrote for a sample, when it is first needed. */
const drawings = {
  MOST_KEPT: 200,
  promises: new Map(),
  waiting: new Map(),

  load(number) {
    if (!this.promises.has(number)) {
      if (this.promises.size >= this.MOST_KEPT) this.promises.delete(this.promises.keys().next().value);
      this.promises.set(number, this.request(number));
    }
    return this.promises.get(number);
  },

  request(number) {
    return new Promise((resolve, reject) => {
      const script = element("script");
      script.src = `samples/${number}.js`;
      script.onload = script.onerror = () => {
        script.remove();
        reject(new Error(`samples/${number}.js is missing or damaged. Copy the report's whole folder.`));
      };
      this.waiting.set(number, resolve);
      document.head.append(script);
    });
  },

  receive(number, drawing) {
    this.waiting.get(number)?.(drawing);
    this.waiting.delete(number);
  },
};

function svgElement(tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

class Picture {
  static TAG_HEIGHT = 17;
  static TAG_LETTER = 6.6;
  static LEAST_TAGGED = 14;
  static hatches = 0;

  /** `view` is the image's point at the middle of the stage, and the screen pixels to one of its own. */
  constructor(stage, { isSmall }) {
    Object.assign(this, { stage, isSmall, number: null, drawing: null, layer: null, view: null });
    stage.classList.add("stage");
  }

  /** Resolves to whether it is shown, which it is not if it failed or another was asked for since. */
  async show(number, layerName) {
    this.wanted = number;
    const drawing = number === null ? null : await drawings.load(number).catch((error) => error);
    if (this.wanted !== number) return false;
    if (!drawing?.layers) {
      this.number = this.drawing = this.layer = null;
      this.stage.replaceChildren(drawing ? element("p", "absent", drawing.message) : "");
      return false;
    }
    if (this.number !== number) {
      this.photo = element("img", "photo");
      const src = `samples/${number}${this.isSmall ? "-small" : ""}.jpg`;
      Object.assign(this.photo, { src, alt: "", draggable: false });
      this.photo.style.setProperty("--gain", drawing.gain);
      Object.assign(this, { number, drawing });
    }
    if (this.layer !== drawing.layers[layerName]) this.draw(drawing.layers[layerName]);
    this.svg.classList.toggle("is-errors", layerName.startsWith("errors"));
    return true;
  }

  draw(layer) {
    const { height, width } = this.drawing;
    this.layer = layer;
    this.svg = svgElement("svg", { class: "shapes" });
    const transform = `scale(${width / layer.grid[1]} ${height / layer.grid[0]})`;
    const id = `hatch-${Picture.hatches++}`;
    this.hatch = svgElement("pattern", { id, width: 7, height: 7, patternUnits: "userSpaceOnUse" });
    this.hatch.append(svgElement("path", { d: "M0 0h7v7h-7z", fill: "#0006" }));
    this.hatch.append(svgElement("path", { d: "M0 0h1.5v7h-1.5z", fill: "#bec6d280" }));
    this.svg.append(this.hatch);
    if (layer.hatched) {
      this.svg.append(svgElement("path", { class: "hatched", d: layer.hatched, fill: `url(#${id})`, transform }));
    }
    for (const shape of layer.shapes) {
      const [top, left, bottom, right] = shape.box;
      const group = svgElement("g", { color: shape.colour, class: shape.isFaint ? "is-faint" : "" });
      group.shape = shape;
      if (shape.path !== null) group.append(svgElement("path", { class: "outline", d: shape.path, transform }));
      if (shape.isObject) {
        const d = `M${left} ${top}H${right}V${bottom}H${left}z`;
        group.append(svgElement("path", { class: shape.path === null ? "outline is-box" : "box", d }));
      }
      this.svg.append(group);
    }
    const sides = layer.shapes.map(({ box }) => Math.min(box[2] - box[0], box[3] - box[1]));
    this.usualSide = sides.sort((one, other) => one - other)[sides.length >> 1] ?? 0;
    this.tags = element("div", "tags");
    const title = layer.title ? element("p", "title", layer.title) : "";
    this.stage.replaceChildren(this.photo, this.svg, this.tags, title);
  }

  get fitted() {
    const { height, width } = this.drawing;
    const scale = Math.min(this.stage.clientWidth / width, this.stage.clientHeight / height);
    return { x: width / 2, y: height / 2, scale };
  }

  place(view = this.fitted) {
    const { clientWidth, clientHeight } = this.stage;
    const { x, y, scale } = (this.view = view);
    if (!scale) return;
    const [left, top] = [x - clientWidth / 2 / scale, y - clientHeight / 2 / scale];
    Object.assign(this.photo.style, {
      left: `${-left * scale}px`,
      top: `${-top * scale}px`,
      width: `${this.drawing.width * scale}px`,
      height: `${this.drawing.height * scale}px`,
      imageRendering: scale >= 3 ? "pixelated" : "auto",
    });
    this.svg.setAttribute("viewBox", `${left} ${top} ${clientWidth / scale} ${clientHeight / scale}`);
    // Lines are thin around small objects, which they would otherwise cover.
    this.svg.style.strokeWidth = clamp((this.usualSide * scale) / 14, 0.7, this.isSmall ? 1.25 : 2);
    this.hatch.setAttribute("patternTransform", `scale(${1 / scale}) rotate(45)`);
    this.placeTags(([row, column]) => [(row - top) * scale, (column - left) * scale]);
  }

  /** Writes a tag on each shape that is large enough on the screen, if it covers no other tag. */
  placeTags(toScreen) {
    const { clientWidth, clientHeight } = this.stage;
    const { TAG_HEIGHT, TAG_LETTER, LEAST_TAGGED } = Picture;
    const placed = [];
    for (const { tag, box, anchor, colour, path } of this.layer.shapes) {
      if (placed.length >= (this.isSmall ? 5 : 150)) break;
      if (!tag || (this.isSmall && placed.some((one) => one.tag === tag))) continue;
      const [[top, left], [bottom, right], [y, x]] = [box.slice(0, 2), box.slice(2), anchor].map(toScreen);
      const isInView = x >= 0 && x <= clientWidth && y >= 0 && y <= clientHeight;
      if (!isInView || Math.max(bottom - top, right - left) < LEAST_TAGGED) continue;
      const width = Math.min(TAG_LETTER * tag.length + 8, clientWidth);
      // It lies on a mask that has room for it, and otherwise on the upper edge.
      const hasRoom = path !== null && (bottom - top > 3 * TAG_HEIGHT || right - left > 2 * width);
      const spot = {
        left: clamp(path === null ? left : x - width / 2, 0, clientWidth - width),
        top: clamp(hasRoom ? y - TAG_HEIGHT / 2 : top - TAG_HEIGHT, 0, clientHeight - TAG_HEIGHT),
      };
      const covers = (one) =>
        Math.abs(one.top - spot.top) < TAG_HEIGHT && one.left < spot.left + width && spot.left < one.left + one.width;
      if (!placed.some(covers)) placed.push({ ...spot, width, tag, colour });
    }
    this.tags.replaceChildren(
      ...placed.map(({ left, top, width, tag, colour }) => {
        const holder = element("div", "", element("span", "", tag));
        holder.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; --colour: ${colour}`;
        return holder;
      }),
    );
  }
}
