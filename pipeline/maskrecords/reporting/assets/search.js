// Finds samples by what people paste: a key, a part of one, or the path of any of a sample's files.
"use strict";

class Search {
  constructor(keys, paths) {
    this.keys = keys.map(Search.fold);
    this.paths = paths.map((path) => Search.fold(path ?? ""));
  }

  static fold(text) {
    return text.normalize("NFC").toLowerCase().replaceAll("\\", "/");
  }

  /** Drops what a shell, a file manager or a spreadsheet puts around a path. */
  static clean(query) {
    let text = query.replace(/^[\s\u200b"'`]+|[\s\u200b"'`,]+$/g, "");
    if (text.startsWith("file://") && URL.canParse(text)) {
      text = new URLSearchParams(`path=${text.slice(7).replace(/[+&]/g, encodeURIComponent)}`).get("path");
    }
    return Search.fold(text.replace(/\\([ ()[\]])/g, "$1")).replace(/^\.\/|\/+$/g, "");
  }

  static withoutExtension(path) {
    return path.replace(/(\.nii\.gz|\.[a-z][^./]*)$/, "");
  }

  static stem(path) {
    return Search.withoutExtension(path.slice(path.lastIndexOf("/") + 1));
  }

  /** Returns the matching rows, those whose key is the query, and a note if the match is loose. */
  find(query) {
    const { keys, paths } = this;
    const text = Search.clean(query);
    const inside = this.best((row) => keys[row].includes(text) || paths[row].includes(text));
    if (inside.length) return { rows: inside, exact: inside.filter((row) => keys[row] === text) };

    const whole = `/${text}`;
    const images = this.best((row) => paths[row] && whole.endsWith(`/${paths[row]}`) && paths[row].length);
    if (images.length) return { rows: images };

    const folders = `${Search.withoutExtension(whole)}/`;
    const owners = this.best((row) => {
      const key = keys[row].replace(/(@(z\d+|\d+_\d+))+$/, "");
      return (folders.includes(`/${key}/`) || whole.endsWith(`/${key}`)) && key.length;
    });
    if (owners.length) return { rows: owners, note: "No image has this path. It holds the key of these samples." };

    const stem = Search.stem(text);
    const namesakes = text === stem ? [] : this.best((row) => Search.stem(paths[row]) === stem);
    return { rows: namesakes, note: "No image has this path. These have its file's name." };
  }

  /** Returns the rows that have the highest score, unless that is 0 or false. */
  best(scoreOf) {
    let [rows, top] = [[], 1];
    for (let row = 0; row < this.keys.length; row++) {
      const score = Number(scoreOf(row));
      if (score > top) [rows, top] = [[], score];
      if (score === top) rows.push(row);
    }
    return rows;
  }
}
