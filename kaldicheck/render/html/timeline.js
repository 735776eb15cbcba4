// Builds the rows inside a step when it is opened, from the blocks that timeline.py stored.
"use strict";

const timeline = document.getElementById("timeline");
const fields = timeline.dataset.fields.split(" ");
const blockRows = Number(timeline.dataset.blockRows);
const pageRows = Number(timeline.dataset.pageRows);
const blocks = timeline.querySelectorAll("script");
const unpacked = new Map();
const started = new WeakSet();

function copyOf(template) {
  return document.getElementById(template).content.firstElementChild.cloneNode(true);
}

async function unpack(block) {
  const bytes = Uint8Array.from(atob(block.textContent), (character) => character.charCodeAt(0));
  const columns = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
  return columns[0].map((_, row) => Object.fromEntries(fields.map((field, column) => [field, columns[column][row]])));
}

async function rowAt(position) {
  const number = Math.floor(position / blockRows);
  if (!unpacked.has(number)) unpacked.set(number, await unpack(blocks[number]));
  return unpacked.get(number)[position % blockRows];
}

function rowItem(row, depth) {
  const item = copyOf("row");
  const details = item.firstElementChild;
  details.className = row.kind;
  details.style.setProperty("--depth", depth);
  Object.assign(details.dataset, { first: row.first, inside: row.inside });
  for (const field of fields) {
    for (const cell of details.querySelectorAll(`.${field}`)) cell.textContent = row[field];
  }
  const bar = details.querySelector(".track i");
  bar.hidden = row.width === null;
  bar.style.setProperty("--left", `${row.left}%`);
  bar.style.setProperty("--width", `${row.width}%`);
  return item;
}

function startList(details) {
  const list = details.querySelector("ul");
  const first = Number(details.dataset.first);
  const inside = Number(details.dataset.inside);
  if (started.has(details) || list.children.length === inside) return;
  started.add(details);
  const depth = Number(details.style.getPropertyValue("--depth")) + 1;
  const pager = details.appendChild(copyOf("pager"));
  const [button, filter, status] = pager.children;
  let next = list.children.length;
  let latestRequest = 0;

  function showCount() {
    button.hidden = next === inside;
    filter.hidden = inside <= pageRows;
    pager.hidden = button.hidden && filter.hidden;
    status.textContent = `${list.children.length.toLocaleString("en")} of ${inside.toLocaleString("en")} shown`;
  }

  async function showPage(from) {
    const request = ++latestRequest;
    const items = [];
    const wanted = filter.value.trim();
    let position = from;
    try {
      while (position < inside && items.length < pageRows) {
        const row = await rowAt(first + position++);
        if (request !== latestRequest) return;
        if (`${row.name} ${row.arguments}`.includes(wanted)) items.push(rowItem(row, depth));
      }
    } catch (error) {
      status.textContent = `This browser could not unpack the rows: ${error.message}`;
      return;
    }
    const wasAtButton = document.activeElement === button;
    if (from === 0) list.replaceChildren();
    list.append(...items);
    next = position;
    showCount();
    if (wasAtButton) items[0]?.querySelector("summary").focus();
    else if (document.activeElement === filter) filter.scrollIntoView({ block: "nearest" });
  }

  button.addEventListener("click", () => showPage(next));
  filter.addEventListener("input", () => showPage(0));
  showCount();
  if (next === 0) showPage(0);
}

timeline.classList.add("scripted");
timeline.addEventListener("toggle", (event) => startList(event.target), true);
timeline.addEventListener("click", (event) => {
  event.target.closest("summary")?.parentNode.classList.remove("open-at-first"); // from now on it shows its note
});
timeline.querySelectorAll("details[open]").forEach(startList);
