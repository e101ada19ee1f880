
"use strict";
// Draws the arrows, filters, and shows one stage at a time. The page can be read without it.
(() => {
  const byId = (id) => document.getElementById(id);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  if (!byId("graph")) return;

  const filter = byId("filter");
  const chips = all(".chip");
  const links = all('a[href^="#s"]');
  const stages = all(".card").map((card) => {
    const section = byId(card.hash.slice(1));
    return { card, section, text: section.textContent.toLowerCase() };
  });
  let chosen = null;

  function drawArrows() {
    const origin = byId("columns").getBoundingClientRect();
    const box = (element) => {
      const { left, right, top, height } = element.getBoundingClientRect();
      const y = top - origin.top + height / 2;
      return { left: left - origin.left, right: right - origin.left, y, bottom: y + height / 2 };
    };
    const lanes = new Map(all("#columns .block").map((block) => [block.id, []]));
    all(".lane:not([hidden])").forEach((lane) => lanes.get(lane.dataset.from).push(box(lane)));

    const arrows = [];
    for (const block of all("#columns .block:not([hidden])")) {
      const to = box(block);
      for (const id of block.dataset.needs.split(" ").filter((id) => id && !byId(id).hidden)) {
        const from = box(byId(id));
        const arrow = document.createElementNS(byId("arrows").namespaceURI, "path");
        const isBack = from.right > to.left;
        const passed = lanes.get(id).filter((lane) => lane.right < to.left);
        arrow.setAttribute("d", isBack ? backwards(from, to) : forwards(from, passed, to));
        arrow.classList.toggle("back", isBack);
        Object.assign(arrow.dataset, { from: id, to: block.id });
        arrows.push(arrow);
      }
    }
    byId("arrows").replaceChildren();
    arrows.forEach((arrow) => byId("arrows").append(arrow));
    light(chosen?.card);
  }

  function forwards(from, lanes, to) {
    let [x, y] = [from.right, from.y];
    let path = `M${x} ${y}`;
    for (const stop of [...lanes, { left: to.left - 8, right: to.left - 1, y: to.y }]) {
      const middle = (x + stop.left) / 2;
      path += `C${middle} ${y} ${middle} ${stop.y} ${stop.left} ${stop.y}H${stop.right}`;
      [x, y] = [stop.right, stop.y];
    }
    return `${path}m-5 -4l5 4l-5 4`;
  }

  // To a stage that goes on once a later one is done.
  function backwards(from, to) {
    const [start, end] = [from.left + 24, to.right - 24];
    const low = Math.max(from.bottom, to.bottom) + 20;
    return `M${start} ${from.bottom}C${start} ${low} ${end} ${low} ${end} ${to.bottom + 1}m-4 5l4 -5l4 5`;
  }

  function light(card) {
    const id = card?.parentElement.id;
    for (const arrow of byId("arrows").children) {
      arrow.classList.toggle("lit", arrow.dataset.from === id || arrow.dataset.to === id);
    }
  }

  function choose(stage) {
    chosen = stage;
    for (const one of stages) one.section.hidden = one.card.hidden || (!!chosen && one !== chosen);
    for (const link of links) link.ariaCurrent = link.hash === chosen?.card.hash ? "true" : null;
    byId("all").hidden = !chosen;
    light(chosen?.card);
  }

  function applyFilter() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const kinds = chips.filter((chip) => chip.ariaPressed === "true").map((chip) => chip.dataset.kind);
    const hidden = new Set();
    for (const { card, text } of stages) {
      const isOfKind = kinds.length === 0 || kinds.includes(card.dataset.kind);
      card.hidden = !isOfKind || !words.every((word) => text.includes(word));
      if (card.hidden) hidden.add(card.hash);
    }
    for (const link of all("#timeline a")) link.closest("tr").hidden = hidden.has(link.hash);
    for (const block of all(".block")) block.hidden = !block.querySelector(".card:not([hidden])");
    for (const lane of all(".lane")) lane.hidden = byId(lane.dataset.from).hidden;
    for (const column of all(".column")) column.hidden = !column.querySelector(".block:not([hidden])");
    const [count, shown] = [stages.length, stages.length - hidden.size];
    byId("graph").hidden = shown === 0;
    byId("shown").textContent = `${shown < count ? `${shown} of ` : ""}${count} stage${count === 1 ? "" : "s"}`;
    choose(chosen?.card.hidden ? null : chosen);
    drawArrows();
  }

  // The nearest card in a direction, where being off to one side counts for more than being far.
  function neighbour(card, [dx, dy]) {
    const here = card.getBoundingClientRect();
    let [best, least] = [null, Infinity];
    for (const stage of stages.filter((one) => !one.card.hidden)) {
      const there = stage.card.getBoundingClientRect();
      const [x, y] = [there.left - here.left, there.top - here.top];
      const [ahead, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
      if (ahead > 12 && ahead + 3 * aside < least) [best, least] = [stage, ahead + 3 * aside];
    }
    return best;
  }

  const stageAt = (hash) => stages.find((stage) => stage.card.hash === hash) ?? null;
  for (const link of links) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const stage = stageAt(link.hash);
      choose(stage === chosen ? null : stage);
      chosen?.section.firstElementChild.scrollIntoView({ block: "nearest" });
      if (chosen?.section.getBoundingClientRect().top > innerHeight * 0.7) scrollBy(0, innerHeight * 0.3);
    });
  }
  for (const { card } of stages) {
    card.addEventListener("mouseenter", () => light(card));
    card.addEventListener("mouseleave", () => light(chosen?.card));
  }
  for (const chip of chips) {
    chip.addEventListener("click", () => {
      chip.ariaPressed = String(chip.ariaPressed !== "true");
      applyFilter();
    });
  }
  filter.addEventListener("input", applyFilter);
  byId("all").addEventListener("click", () => choose(null));

  const directions = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  document.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") {
      choose(null);
    } else if (event.key === "/" && event.target !== filter) {
      event.preventDefault();
      filter.focus();
    } else if (directions[event.key] && event.target.matches(".card")) {
      event.preventDefault();
      const next = neighbour(event.target, directions[event.key]);
      if (next) {
        next.card.focus();
        choose(next);
      }
    }
  });

  byId("toolbar").hidden = false;
  chosen = stageAt(location.hash);
  applyFilter();
  new ResizeObserver(drawArrows).observe(byId("columns"));
})();
