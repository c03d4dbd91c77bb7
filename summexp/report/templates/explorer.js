// Sorts, filters and pages through a report's rows. Users' text enters the page only as text nodes.
"use strict";

const PAGE_ROWS = 10;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

async function readData(script) {
  if (script.dataset.encoding === "json") return JSON.parse(script.textContent);
  const binary = atob(script.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < binary.length; place++) bytes[place] = binary.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

// A summary is plain text, or pieces of text with the names of their marks.
const piecesOf = (text) => (Array.isArray(text) ? text : [[text, ""]]);
const plain = (text) => piecesOf(text).map(([piece]) => piece).join("");
const isUnsupported = (text) => piecesOf(text).some(([, marks]) => /number|sentence/.test(marks));

class Explorer {
  constructor(root, data) {
    Object.assign(this, data, { root, page: 1 });
    const models = this.arms.filter((arm) => !arm.baseline);
    this.models = models.length ? models : this.arms;
    this.rivals = models.length > 1 ? models : this.arms;
    this.types = [...new Set(this.rows.map(([, type]) => type))].sort();
    this.types.forEach((type, place) => this.control("type").add(new Option(type, place)));
    this.metrics.forEach((metric) => this.control("metric").add(new Option(metric.title, metric.name)));
    this.arms.forEach((arm, place) => {
      this.control("sort").add(new Option(arm.label, place));
      arm.box = Object.assign(element("input", ""), { type: "checkbox", checked: arm.shown });
      root.querySelector(".arms").append(element("label", "", arm.box, " ", arm.label));
    });
    root.addEventListener("input", ({ target }) => target.name === "page" || this.select());
    root.addEventListener("change", ({ target }) => target.name === "page" && this.turnTo(Number(target.value)));
    root.addEventListener("click", ({ target }) => {
      if (target.dataset.step) this.turnTo(this.page + Number(target.dataset.step));
    });
    this.select();
  }

  control(name) {
    return this.root.querySelector(`[name=${name}]`);
  }

  // Filter and sort every row, then show the first page.
  select() {
    const sort = this.control("sort").value;
    const type = this.types[this.control("type").value];
    const words = this.control("search").value.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    const onlyUnsupported = this.control("unsupported").checked;
    this.search = words && new RegExp(`(${words.replace(/\s+/g, "\\s+")})`, "iu");
    this.shown = this.arms.filter((arm) => arm.box.checked || arm === this.arms[sort]);
    const kept = [...this.rows.keys()].filter(
      (row) =>
        (type === undefined || this.rows[row][1] === type) &&
        (!onlyUnsupported || this.shown.some((arm) => isUnsupported(arm.summaries[row]))) &&
        (!this.search || this.matches(row)),
    );
    const order = Number(this.control("order").value);
    const metric = this.control("metric").value;
    const keyed = kept.map((row) => [row, this.sortKey(row, sort, metric)]);
    // A row without a score comes last in either order.
    keyed.sort(([, a], [, b]) => (a === null) - (b === null) || order * (a - b));
    this.selected = keyed.map(([row]) => row);
    this.show(1);
  }

  matches(row) {
    const [id, , text, references] = this.rows[row];
    const found = (each) => this.search.test(each);
    return [id, text, ...references].some(found) || this.shown.some((arm) => found(plain(arm.summaries[row])));
  }

  sortKey(row, sort, metric) {
    const arms = { disagreement: this.rivals, mean: this.models }[sort] ?? [this.arms[sort]];
    const scores = arms.map((arm) => arm.scores[metric]?.[row] ?? null).filter((score) => score !== null);
    if (!scores.length) return null;
    if (sort === "disagreement") return Math.max(...scores) - Math.min(...scores);
    return scores.reduce((sum, score) => sum + score) / scores.length;
  }

  turnTo(page) {
    this.show(page);
    this.root.querySelector(".pager").scrollIntoView({ block: "start" });
  }

  show(page) {
    const count = this.selected.length;
    const pages = Math.max(Math.ceil(count / PAGE_ROWS), 1);
    this.page = Math.min(Math.max(Math.floor(page) || 1, 1), pages);
    const start = (this.page - 1) * PAGE_ROWS;
    const rows = this.selected.slice(start, start + PAGE_ROWS);
    this.root.querySelector(".rows").replaceChildren(...rows.map((row) => this.card(row)));
    const [first, last, all] = [start + 1, start + rows.length, count].map((number) => number.toLocaleString("en"));
    for (const pager of this.root.querySelectorAll(".pager")) {
      pager.querySelector("[role=status]").textContent = count ? `${first} to ${last} of ${all}` : "No row matches.";
      Object.assign(pager.querySelector("input"), { value: this.page, max: pages });
      const [previous, next] = pager.querySelectorAll("button");
      previous.disabled = this.page === 1;
      next.disabled = this.page === pages;
    }
  }

  card(row) {
    const [id, type, text, references] = this.rows[row];
    const titled = (title, ...texts) => element("div", "", element("h4", "", title), ...texts.map((t) => this.text(t)));
    return element(
      "article",
      "card row",
      element("h3", "", element("span", "id", id), " ", element("span", "badge", type)),
      element("div", "source", titled("Document", text), titled("Reference", ...references)),
      element("div", "columns", ...this.shown.map((arm) => this.summary(arm, row))),
    );
  }

  summary(arm, row) {
    const scores = this.metrics.flatMap(({ name, title, share }) => {
      const score = arm.scores[name]?.[row] ?? null;
      if (score === null) return [];
      // A line never breaks between a score and its name.
      return `${title} ${share ? `${Math.round(100 * score)}%` : score.toFixed(3)}`.replaceAll(" ", "\u00a0");
    });
    const flaws = this.flaws.filter(({ name }) => arm.scores[name]?.[row]);
    return element(
      "div",
      "summary",
      element("h4", "", arm.seed === null ? arm.label : `${arm.label}, seed ${arm.seed}`),
      element("p", "muted", scores.join(" · "), ...flaws.flatMap(({ title }) => [" ", element("span", "badge flaw", title)])),
      arm.summaries[row] ? this.text(arm.summaries[row]) : element("p", "muted", "The summary is empty."),
    );
  }

  text(text) {
    const nodes = piecesOf(text).map(([piece, marks]) => {
      const node = element(marks ? "mark" : "span", marks);
      // Splitting at a pattern in brackets leaves the matches at the odd places.
      const parts = this.search ? piece.split(this.search) : [piece];
      parts.forEach((part, place) => node.append(place % 2 ? element("mark", "found", part) : part));
      return node;
    });
    return element("div", "text", ...nodes);
  }
}

for (const root of document.querySelectorAll(".explorer")) {
  readData(root.querySelector("script")).then((data) => new Explorer(root, data));
}

// MLflow's sandboxed frame does not follow links, even within the page.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
