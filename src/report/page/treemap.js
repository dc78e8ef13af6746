
// A level sorts parts into groups: it gives a part's group as text, or null to leave it ungrouped.
// The result is the groups and those parts, largest first.
function childrenOf(parts, levels) {
  if (!levels.length) return [...parts].sort((a, b) => b.bytes - a.bytes);
  const [level, ...deeper] = levels, groups = new Map(), ungrouped = [];
  for (const part of parts) {
    const key = level(part);
    if (key === null) {
      ungrouped.push(part);
      continue;
    }
    if (!groups.has(key)) groups.set(key, {key, level, levels: deeper, parts: [], bytes: 0});
    groups.get(key).parts.push(part);
    groups.get(key).bytes += part.bytes;
  }
  return [...groups.values(), ...childrenOf(ungrouped, deeper)].sort((a, b) => b.bytes - a.bytes);
}

// The squarified layout of Bruls, Huizing and van Wijk: a strip along the shorter side takes items
// for as long as that brings its tiles closer to squares.
function squarify(items, {x, y, width, height}, place) {
  const scale = width * height / totalBytes(items);
  for (let first = 0, end = 0; first < items.length; first = end) {
    const side = Math.min(width, height), isColumn = width >= height;
    let area = 0;
    for (let worst = Infinity; end < items.length; end++) {
      const added = items[end].bytes * scale, depthSquared = ((area + added) / side) ** 2;
      const areas = [items[first].bytes * scale, added];
      const ratio = Math.max(Math.max(...areas) / depthSquared, depthSquared / Math.min(...areas));
      if (ratio > worst) break;
      worst = ratio;
      area += added;
    }
    const depth = area / side;
    let along = 0;
    for (const item of items.slice(first, end)) {
      const length = item.bytes * scale / depth;
      place(item, isColumn ? {x, y: y + along, width: depth, height: length}
                           : {x: x + along, y, width: length, height: depth});
      along += length;
    }
    if (isColumn) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
}

// What would be too small to see or click becomes one group, which bounds the number of tiles.
function withSmallMerged(items, levels, box) {
  const SMALLEST_AREA = 150;
  const smallest = SMALLEST_AREA * totalBytes(items) / (box.width * box.height);
  const large = items.filter(item => item.bytes >= smallest), small = items.slice(large.length);
  if (small.length < 2) return items;
  const key = `${grouped(small.length)} smaller`, parts = small.flatMap(item => item.parts ?? item);
  const members = new Set(parts), level = part => members.has(part) ? key : null;
  return [...large, {key, level, levels, parts, bytes: totalBytes(small), isRest: true}];
}

const groupName = group => baseName(group.key) || group.key;

// A click calls zoom with the groups that lead to the tile, outermost first.
function drawTreemap(host, parts, levels, zoom) {
  const HEADING = 17, BORDER = 2, tiles = document.createDocumentFragment();

  function addTile(item, box, path) {
    const name = item.parts ? groupName(item) : item.name, size = grouped(item.bytes);
    const opens = item.parts && !item.isRest && box.width > 44 && box.height > 2.2 * HEADING;
    const kind = item.kind ?? item.parts.reduce((a, b) => b.bytes > a.bytes ? b : a).kind;
    const isAll = item.isRest && item.parts.length === parts.length;
    const leadsTo = item.parts && !isAll ? [...path, item] : path;
    const tile = element("div", {
      className: `tile ${!opens ? kind : path.length ? "group" : "group outer"}` +
                 (item.isRest ? " rest" : ""),
      title: [item.key ?? name, `${size} bytes`, item.file].filter(Boolean).join("\n"),
      onclick: () => zoom(leadsTo),
    });
    if (box.width > 30 && box.height >= HEADING)
      tile.append(opens ? `${name}  ${size}` : name,
                  !opens && box.height >= 2 * HEADING ? element("div", {}, size) : "");
    if (leadsTo.length) tile.style.cursor = "zoom-in";
    if (item.parts && !path.length)
      Object.assign(tile, {role: "button", tabIndex: 0,
                           onkeydown: event => event.key === "Enter" && zoom(leadsTo)});
    Object.assign(tile.style, {left: box.x + "px", top: box.y + "px",
                               width: box.width + "px", height: box.height + "px"});
    tiles.append(tile);
    if (opens)
      addTiles(item, {x: box.x + BORDER, y: box.y + HEADING, width: box.width - 2 * BORDER,
                      height: box.height - HEADING - BORDER}, leadsTo);
  }

  function addTiles(group, box, path) {
    const items = withSmallMerged(childrenOf(group.parts, group.levels), group.levels, box);
    squarify(items, box, (item, within) => addTile(item, within, path));
  }

  addTiles({parts, levels}, {x: 0, y: 0, width: host.clientWidth, height: host.clientHeight}, []);
  host.replaceChildren(tiles);
}
