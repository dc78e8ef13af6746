
const KINDS = {code: "code", data: "data", constants: "merged constants", shared: "shared code",
               veneer: "veneers", linker: "made by the linker", unnamed: "without a symbol",
               script: "script data", reserved: "reserved", padding: "padding"};

const ownerOf = part => part.archive ?? part.object ?? `(${KINDS[part.kind]})`;
const memberOf = part => part.archive === null ? null : part.object;
const GROUPINGS = {file: [ownerOf, memberOf],
                   section: [part => part.section.name, ownerOf, memberOf]};

function gauge(name, share, text, isOver) {
  const bar = element("div");
  bar.style.width = Math.min(100 * share, 100) + "%";
  return element("div", {className: isOver ? "gauge over" : "gauge"}, element("span", {}, name),
                 element("div", {className: "track"}, bar),
                 element("span", {className: "number"}, text));
}

function showHeading(report) {
  byId("title").textContent = baseName(report.output);
  document.title = `${baseName(report.output)}: size report`;
  byId("summary").textContent = `${grouped(report.flash_bytes)} bytes of flash · ${report.target}` +
                                ` · linked by Whittle${report.level ? " with " + report.level : ""}`;
}

function showRegions(regions) {
  const gauges = regions.filter(region => region.used_bytes).map(region => {
    const used = region.used_bytes, capacity = region.capacity_bytes, isOver = used > capacity;
    const verdict = isOver ? `${grouped(used - capacity)} over` : percent(used, capacity);
    return gauge(region.name, used / capacity,
                 `${grouped(used)} of ${grouped(capacity)} bytes, ${verdict}`, isOver);
  });
  byId("regions").hidden = !gauges.length;
  byId("regions").append(element("div", {className: "gauges"}, ...gauges));
}

function showSavings(savings) {
  if (!savings?.passes.length) return;
  const before = savings.before_bytes, saved = before - savings.after_bytes;
  const most = Math.max(...savings.passes.map(pass => Math.abs(pass.bytes)));
  const gauges = savings.passes.map(
    pass => gauge(pass.option, Math.abs(pass.bytes) / most, grouped(pass.bytes), pass.bytes < 0));
  byId("savings").hidden = false;
  byId("savings").append(
    element("div", {className: "gauges"}, ...gauges),
    element("p", {}, `${grouped(saved)} bytes in all, ${percent(saved, before)} of ` +
                     grouped(before)));
}

function showLeftAlone(reasons) {
  if (!reasons.length) return;
  byId("left-alone").hidden = false;
  new Table(byId("reasons"), [
    numberColumn("Bytes", entry => entry.bytes),
    numberColumn("Places", entry => entry.count),
    textColumn("Reason", "1fr", entry => entry.reason),
    textColumn("Largest", "1fr", entry => entry.largest),
  ]).show(reasons);
}

function showChanges(changes) {
  if (!changes) return;
  const growth = entry => entry.after_bytes - entry.before_bytes;
  byId("changes").hidden = false;
  byId("changed-totals").textContent = [{...changes.flash, name: "Flash image"}, ...changes.regions]
    .map(entry => `${entry.name}: ${growth(entry) ? signed(growth(entry)) + " bytes" : "as before"}`)
    .join(" · ");
  if (!changes.parts.length) return;
  new Table(byId("changed-parts"), [
    {...numberColumn("Change", growth, signed), tone: part => growth(part) > 0 ? "grew" : "shrank"},
    numberColumn("Before", part => part.before_bytes),
    numberColumn("After", part => part.after_bytes),
    textColumn("Name", "3fr", part => part.name),
    textColumn("File", "2fr", part => part.file ?? ""),
    textColumn("Section", "1fr", part => part.section),
  ]).show(changes.parts);
}

function listParts(report) {
  const parts = [];
  for (const section of report.sections) {
    for (const part of section.parts) {
      const object = baseName(part.object ?? "");
      part.section = section;
      part.file = part.archive === null ? object : `${baseName(part.archive)}(${object})`;
      part.names = [part.name, ...part.aliases ?? []].join(" = ");
      part.searched = `${part.names}\n${part.file}\n${section.name}`.toLowerCase();
      parts.push(part);
    }
  }
  return parts;
}

function listScopes(report) {
  const inRegion = name => section => section.region === name || section.load_region === name;
  const regions = report.regions.map(
    ({name, gap_bytes}) => ({name: `Region ${name}`, has: inRegion(name), gaps: gap_bytes}));
  return [{name: "Flash image", has: section => section.in_flash, gaps: report.flash_gap_bytes},
          ...regions,
          {name: "Everything", has: () => true}].filter(scope => report.sections.some(scope.has));
}

function showLegend(parts) {
  const present = new Set(parts.map(part => part.kind));
  byId("legend").replaceChildren(...Object.keys(KINDS).filter(kind => present.has(kind)).map(
    kind => element("span", {className: kind}, element("i"), KINDS[kind])));
}

// The treemap and the table show the same parts: those in the scope, the zoom and the search.
function explore(report) {
  const parts = listParts(report), scopes = listScopes(report);
  if (!scopes.length) return;
  const bytes = numberColumn("Bytes", part => part.bytes);
  const table = new Table(byId("parts"), [
    bytes,
    textColumn("Name", "3fr", part => part.names),
    textColumn("File", "2fr", part => part.file),
    textColumn("Section", "1fr", part => part.section.name),
    textColumn("Kind", "7em", part => part.kind),
    {title: "Address", width: "9em", number: part => BigInt(part.address),
     text: part => part.address},
  ], bytes);
  let path = [], shown = [];

  const zoomTo = groups => {
    path = groups;
    update();
  };
  const draw = () => drawTreemap(byId("treemap"), shown,
                                 path.at(-1)?.levels ?? GROUPINGS[byId("grouping").value],
                                 groups => groups.length && zoomTo([...path, ...groups]));

  function update() {
    const scope = scopes[byId("scope").selectedIndex], wanted = byId("search").value.toLowerCase();
    shown = parts.filter(part => scope.has(part.section) && part.searched.includes(wanted) &&
                                 path.every(group => group.level(part) === group.key));
    byId("path").replaceChildren(...[scope.name, ...path.map(groupName)].map(
      (name, depth) => element("button", {onclick: () => zoomTo(path.slice(0, depth))}, name)));
    const gaps = !path.length && !wanted && scope.gaps;
    byId("shown").textContent = `${grouped(totalBytes(shown))} bytes in ${grouped(shown.length)} ` +
                                (shown.length === 1 ? "part" : "parts") +
                                (gaps ? `, and ${grouped(gaps)} between sections` : "");
    showLegend(shown);
    table.show(shown);
    draw(); // last, because the table can bring a scroll bar that narrows the map
  }

  byId("scope").append(...scopes.map(scope => element("option", {}, scope.name)));
  byId("scope").onchange = byId("grouping").onchange = () => zoomTo([]);
  byId("search").oninput = update;
  addEventListener("resize", draw);
  update();
}

{
  const report = JSON.parse(byId("report").textContent);
  showHeading(report);
  showRegions(report.regions);
  showSavings(report.savings);
  showChanges(report.changes);
  showLeftAlone(report.left_alone);
  explore(report);
}
