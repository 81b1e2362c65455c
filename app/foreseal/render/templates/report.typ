// Lays out the outline of outline.py, with one function for each of its classes.
// Its strings are only ever shown, so nothing that a user wrote is read as Typst.
#let outline = json(bytes(sys.inputs.outline))

#let (ink, quiet, rule, wash, blue) = ("#1c2430", "#535d6b", "#d9dde3", "#f3f5f7", "#17568f").map(rgb)
#let tones = (
  good: (rgb("#17633a"), rgb("#e8f4ec")),
  bad: (rgb("#a31d1d"), rgb("#fcecea")),
  unsure: (rgb("#7d5100"), rgb("#fdf3d9")),
  plain: (quiet, wash),
)
#let margin-column = 35mm

#let small(body) = text(size: 9.5pt, fill: quiet, weight: "regular", body)
#let signed(status) = {
  if status.sign != "" { text(font: "DejaVu Sans Mono", status.sign) + h(0.35em) }
  status.label
}
#let badge(status) = {
  let (tone, tint) = tones.at(status.tone)
  box(fill: tint, radius: 2pt, inset: (x: 4pt), outset: (y: 3pt), text(9.5pt, tone, weight: "bold", signed(status)))
}
#let cell(one) = {
  one.text
  if one.note != "" { linebreak() + text(8.5pt, quiet, weight: "regular", one.note) }
}
// Keeps a thing on one page, unless it is so long that it must break.
#let together(body, above: 1.1em, most: 65mm) = block(above: above, below: 1.1em, layout(room => {
  block(breakable: measure(body, width: room.width).height > most, body)
}))

#let banner(it, size: 10.5pt, solid: false) = {
  let (tone, tint) = tones.at(it.status.tone)
  block(width: 100%, fill: if solid { tone } else { tint }, stroke: (left: 4pt + tone), inset: (x: 12pt, y: size * 0.65), {
    set text(fill: white) if solid
    text(size, if solid { white } else { tone }, weight: "bold", signed(it.status))
    for line in it.lines { par(line) }
  })
}

#let facts(it, labels: margin-column) = grid(
  columns: (labels, 1fr), column-gutter: 3mm, row-gutter: 0.7em,
  ..it.pairs.map(((label, value)) => (text(quiet, label), value)).flatten(),
)

#let strip(it, height) = box(width: 100%, height: height, {
  let upright(at, stroke) = place(top + left, dx: at * 1%, line(angle: 90deg, length: height, stroke: stroke))
  let arrow(side, tip) = place(horizon + side, polygon(fill: blue, (tip, 2.5pt), (5pt - tip, 0pt), (5pt - tip, 5pt)))
  if it.zone != none {
    let (from, to) = it.zone
    place(top + left, dx: from * 1%, rect(width: (to - from) * 1%, height: height, fill: rgb("#dfe5ec")))
  }
  for at in it.rules { upright(at, 0.6pt + quiet) }
  for at in it.guides { upright(at, (paint: quiet, thickness: 0.6pt, dash: (2pt, 2pt))) }
  if it.span != none {
    let (from, to) = it.span
    place(horizon + left, dx: from * 1%, line(length: (to - from) * 1%, stroke: 1.3pt + blue))
  }
  if it.runs_off.first() { arrow(left, 0pt) }
  if it.runs_off.last() { arrow(right, 5pt) }
  if it.point != none { place(horizon + left, dx: it.point * 1% - 2.5pt, circle(radius: 2.5pt, fill: blue)) }
})

#let ticks(all) = box(width: 100%, height: 13pt, stroke: (top: 0.5pt + quiet), for tick in all {
  place(top + left, dx: tick.at * 1%, line(angle: 90deg, length: 2.5pt, stroke: 0.5pt + quiet))
  place(top + center, dx: tick.at * 1% - 50%, dy: 5pt, text(8.5pt, quiet, tick.label))
})

#let gauge(it) = grid(
  columns: (1fr, 38mm), column-gutter: 5mm,
  facts(it.facts, labels: 21mm),
  if it.strip != none { stack(strip(it.strip, 16pt), ticks(it.ticks)) },
)

#let data-table(it) = {
  set text(9.5pt)
  table(
    columns: it.columns.map(column => column.width * 1fr),
    align: it.columns.map(column => if column.numeric { right } else { left }),
    inset: (x, _) => (left: if x == 0 { 0pt } else { 6pt }, right: 0pt, y: 4.5pt),
    stroke: (_, y) => (bottom: 0.5pt + if y == 0 { quiet } else { rule }),
    table.header(..it.columns.map(column => text(quiet, weight: "bold", column.title))),
    ..it.rows.flatten().map(one => table.cell(breakable: one.text.len() + one.note.len() > 1000, cell(one))),
  )
}

#let flow(it) = together({
  let step(..lines) = block(width: 85mm, stroke: 0.6pt + quiet, radius: 2pt, inset: 8pt, lines.pos().join(linebreak()))
  let branches = block(stroke: (left: 0.6pt + quiet), inset: (y: 11pt), {
    for reason in it.removed { par(box(line(length: 6mm, stroke: 0.6pt + quiet), baseline: -2.5pt) + h(2mm) + reason) }
    place(bottom, dx: -3pt, dy: 11pt, polygon(fill: quiet, (0pt, 0pt), (6pt, 0pt), (3pt, 5pt)))
  })
  stack(step(strong(it.start)), pad(left: 8mm, branches), step(strong(it.end), ..it.details))
})

#let key-entry((label, swatch)) = box(box(image(bytes(swatch), width: 13pt), baseline: 1pt) + h(2pt) + text(8.5pt, label))

#let plots(it) = block(breakable: false, above: 1.4em, below: 1.4em, grid(
  columns: (1fr, 1fr), column-gutter: 6mm,
  ..it.plots.map(plot => stack(
    spacing: 8pt,
    strong(plot.title),
    image(bytes(plot.svg), width: 100%, alt: plot.title),
    plot.key.pairs().map(key-entry).join(h(0.6em, weak: true) + sym.zws),
    small(plot.reading),
  )),
))

#let forest(it) = together(above: 1.7em, most: 110mm, {
  let named(label) = label.text + h(5pt, weak: true) + sym.zws + box(text(8.5pt, quiet, weight: "regular", label.note))
  let row(one) = (named(one.label), strip(one.strip, 16pt), cell(one.value)).map(body => {
    text(9.5pt, weight: if one.summary { "bold" } else { "regular" }, body)
  })
  let group(one) = {
    if one.title != "" {
      (grid.cell(colspan: 3, inset: (top: 5pt, bottom: 3pt), stroke: (top: 0.5pt + rule), strong(small(one.title))),)
    }
    one.rows.map(row).flatten()
  }
  heading(level: 2, it.title)
  grid(
    columns: (27fr, 40fr, 33fr), align: (left + horizon, horizon, right + horizon),
    inset: (x, _) => if x == 1 { 0pt } else { (y: 3pt) },
    ..it.groups.map(group).flatten(),
    grid.footer([], ticks(it.ticks), []),
  )
  small(it.reading)
})

#let show-all(blocks) = for (index, it) in blocks.enumerate() {
  let introduces = index == 0 and blocks.len() > 1 and blocks.at(1).kind != "Bullets"
  let finding(it) = together({
    set par(spacing: 0.8em)
    set block(spacing: 0.75em)
    if index > 0 and blocks.at(index - 1).kind == "Finding" { block(below: 0.9em, line(length: 100%, stroke: 0.5pt + rule)) }
    grid(columns: (margin-column, 1fr), column-gutter: 3mm, badge(it.status), {
      par(strong(it.title) + h(0.7em) + small(it.aside))
      show-all(it.blocks)
    })
  })
  (
    Banner: banner,
    Heading: it => heading(level: 2, it.text),
    Paragraph: it => block(sticky: introduces, par(if it.quiet { small(it.text) } else { it.text })),
    Command: it => block(width: 100%, fill: wash, inset: 8pt, raw(it.text)),
    Bullets: it => small(list(..it.lines)),
    Facts: it => together(facts(it)),
    Gauge: gauge,
    Finding: finding,
    Table: it => together(data-table(it)),
    Flow: flow,
    Plots: plots,
    Forest: forest,
    Folded: it => heading(level: 2, it.title) + show-all(it.blocks),
  ).at(it.kind)(it)
}

#set document(title: outline.standing.label + ": " + outline.title)
#set text(font: "Libertinus Serif", size: 10.5pt, fill: ink, lang: "en")
#set par(leading: 0.55em, spacing: 0.95em)
#set page(
  paper: "a4",
  margin: (x: 20mm, y: 23mm),
  header: small(outline.kicker) + h(1fr) + badge(outline.standing),
  footer: small(outline.footer + h(1fr) + context counter(page).display("1 / 1", both: true)),
)
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.7em, below: 0.8em, inset: (bottom: 5pt), stroke: (bottom: 0.8pt + ink), sticky: true,
  text(14pt, it.body),
)
#show heading.where(level: 2): set text(10.5pt)
#show heading.where(level: 2): set block(above: 1.5em, below: 0.8em)
// A digest or a long name may break anywhere, rather than run off the page.
#show regex("[!-~]{25,}"): it => it.text.clusters().chunks(4).map(part => box(part.join())).join()

#block(below: 1.3em, text(21pt, weight: "bold", outline.title))
#banner(outline.opening.first(), size: 17pt, solid: outline.void)
#show-all(outline.opening.slice(1))
#for section in outline.sections {
  heading(section.title)
  show-all(section.blocks)
}
