"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Replays. A frame is [step, x, y, PNG]: the pixels that differ from the frame before.

async function loadClip(image) {
  const frames = await Promise.all(
    JSON.parse(image.dataset.frames).map(async ([step, x, y, png]) => {
      const patch = new Image();
      await new Promise((done) => Object.assign(patch, { onload: done, src: `data:image/png;base64,${png}` }));
      return { step, x, y, patch };
    }),
  );
  const canvas = document.createElement("canvas");
  for (const name of ["width", "height"]) canvas.setAttribute(name, image.getAttribute(name));
  Object.assign(canvas, { role: "img", ariaLabel: image.alt });
  image.replaceWith(canvas);
  const pen = canvas.getContext("2d");
  let drawn = 0;
  const show = (step) => {
    if (drawn && frames[drawn - 1].step > step) drawn = 0;
    for (; drawn < frames.length && frames[drawn].step <= step; drawn++) {
      pen.drawImage(frames[drawn].patch, frames[drawn].x, frames[drawn].y);
    }
  };
  return { show, steps: Number(image.dataset.steps) };
}

async function startPlayer(scene, autoplay) {
  const controls = scene.querySelector(".controls");
  const [button, slider, label] = controls.children;
  const clips = await Promise.all(all("img", scene).map(loadClip));
  let timer = null;
  const show = (step) => {
    slider.value = step;
    label.value = `step ${Number(slider.value).toLocaleString("en")}`;
    for (const clip of clips) clip.show(Number(slider.value));
  };
  const pause = () => {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  };
  const tick = () => {
    // The clock suits the shortest episode that is still going, so that a quick success can be seen.
    const now = Number(slider.value);
    const end = Math.min(...clips.map((clip) => clip.steps).filter((steps) => steps > now));
    if (end === Infinity || !scene.offsetParent) pause();
    else show(Math.min(end, now + Math.ceil(end / 71)));
  };
  const play = () => {
    if (slider.value === slider.max) show(0);
    [timer, button.textContent] = [setInterval(tick, 80), "Pause"];
  };
  button.onclick = () => (timer ? pause() : play());
  slider.oninput = () => (pause(), show(slider.value));
  controls.hidden = false;
  show(slider.max);
  if (autoplay && !matchMedia("(prefers-reduced-motion: reduce)").matches) play();
}

function startPlayers(root) {
  all(".scene:has(img):not([data-started])", root).forEach((scene, index) => {
    scene.dataset.started = "";
    startPlayer(scene, index === 0);
  });
}

// The file: the table of programs sorts and filters itself.

function startTable(table) {
  const page = table.closest(".page");
  const form = page.querySelector("form");
  const rows = all("tbody tr", table);
  const holds = (row, text) =>
    all("[data-searched]", document.getElementById(`candidates/${row.dataset.id}`)).some((part) =>
      part.textContent.includes(text),
    );
  const filter = () => {
    const { q, ...exact } = Object.fromEntries(new FormData(form));
    for (const row of rows) {
      const fits = Object.entries(exact).every(([name, value]) => !value || row.dataset[name] === value);
      row.hidden = !fits || (q !== "" && !holds(row, q));
    }
    const count = rows.filter((row) => !row.hidden).length;
    page.querySelector(".count").textContent = `${count} candidate${count === 1 ? "" : "s"}`;
  };
  const sort = ({ currentTarget: button }) => {
    const [name, cell] = [button.dataset.sort, button.parentElement];
    const down = cell.ariaSort ? cell.ariaSort === "ascending" : button.dataset.first === "-";
    for (const other of all("th", table)) other.ariaSort = null;
    cell.ariaSort = down ? "descending" : "ascending";
    const order = (a, b) => (["status", "sampler"].includes(name) ? a.localeCompare(b) : a - b);
    rows.sort(({ dataset: a }, { dataset: b }) => {
      const byName = name in a && name in b ? order(a[name], b[name]) * (down ? -1 : 1) : (name in b) - (name in a);
      return byName || a.length - b.length || a.id - b.id;
    });
    table.tBodies[0].append(...rows);
  };
  form.oninput = filter;
  form.onsubmit = (event) => event.preventDefault();
  for (const button of all("[data-sort]", table)) button.onclick = sort;
  for (const link of all("a[data-query]")) {
    link.onclick = () => {
      form.reset();
      for (const [name, value] of new URLSearchParams(link.dataset.query)) form.elements[name].value = value;
      filter();
    };
  }
}

function startFile() {
  const enter = (moved) => {
    const page = document.getElementById(location.hash.slice(1))?.closest(".page") ?? all(".page")[0];
    document.title = page.dataset.title;
    if (moved) page.querySelector("h1").focus({ preventScroll: true });
    startPlayers(page);
  };
  all("table.programs").forEach(startTable);
  addEventListener("hashchange", enter);
  enter();
}

// The server: whatever has changed is replaced, keeping what is open, focused, scrolled or selected.

function replace(old, fresh) {
  const controls = "a, button, input, select, summary, [tabindex]";
  const focused = all(controls, old).indexOf(document.activeElement);
  const open = all("details", old).map((each) => each.open);
  const scrolled = all(".scroll, pre", old).map((each) => [each.scrollLeft, each.scrollTop]);
  old.replaceWith(fresh);
  all("details", fresh).forEach((each, i) => (each.open = open[i] ?? each.open));
  all(".scroll, pre", fresh).forEach((each, i) => each.scrollTo(...(scrolled[i] ?? [0, 0])));
  all(controls, fresh)[focused]?.focus({ preventScroll: true });
}

function startFollowing() {
  const parts = (root) => all("[data-live]", root);
  const names = (root) => parts(root).map((part) => part.dataset.live).join();
  let version = document.body.dataset.version;
  let shown = parts(document).map((part) => part.outerHTML);
  const read = async (address) => (await fetch(address)).text();
  const refresh = async () => {
    if (document.hidden || !document.getElementById("follow").checked || !getSelection().isCollapsed) return;
    if ((await read("/version")) === version) return;
    const fresh = new DOMParser().parseFromString(await read(location.href), "text/html");
    const [before, now] = [parts(document), parts(fresh).map((part) => part.outerHTML)];
    if (names(fresh) !== names(document)) replace(all(".page")[0], all(".page", fresh)[0]);
    else parts(fresh).forEach((part, i) => now[i] !== shown[i] && replace(before[i], part));
    [version, shown, document.title] = [fresh.body.dataset.version, now, fresh.title];
    startPlayers(document);
  };
  const follow = async () => {
    const [status, began] = [document.getElementById("connection"), performance.now()];
    await refresh().then(
      () => (status.textContent = ""),
      () => (status.textContent = "The server does not answer."),
    );
    // A slow page waits longer, so that watching a search takes little from it.
    setTimeout(follow, 1500 + 8 * (performance.now() - began));
  };
  setTimeout(follow, 1000);
  startPlayers(document);
}

if (document.body.classList.contains("live")) startFollowing();
else startFile();
