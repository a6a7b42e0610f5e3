// All text arrives as JSON strings, which typst never reads as markup.
#let doc = json(bytes(sys.inputs.document))
#let navy = rgb("#14365C")
#let muted = rgb("#5D6470")

#set document(title: doc.title + ": " + doc.subtitle)
#set text(font: "DejaVu Sans", size: 8.6pt, lang: "en", region: "gb", fill: rgb("#1F2430"))
#set par(leading: 0.62em, spacing: 1.1em)
#set page(
  paper: "a4",
  margin: (x: 2cm, y: 2.1cm),
  header: text(7.5pt, muted)[#doc.subtitle #h(1fr) #if doc.draft { text(rgb("#B42318"), weight: "bold")[DRAFT: not signed] }],
  footer: context text(7.5pt, muted)[#doc.title #h(1fr) Page #counter(page).display("1 of 1", both: true)],
  background: if doc.draft { rotate(-40deg, text(110pt, rgb(0, 0, 0, 9), weight: "bold")[DRAFT]) },
)
#show heading: it => block(above: 1.5em, below: 0.8em, sticky: true, text(12.5pt, navy, it))
#show regex("[0-9a-f]{64}"): it => text(font: "DejaVu Sans Mono", size: 6.8pt, it)

#let caption(title) = if title != "" { block(sticky: true, above: 1.5em, below: 0.6em, text(weight: "bold", title)) }
#let rule = 0.4pt + rgb("#D5D9E0")

#let verdicts(rows) = table(
  columns: (2.2cm, 3.2cm, 1fr),
  stroke: (x, y) => (bottom: rule),
  inset: (x: 4pt, y: 5.5pt),
  ..rows
    .map(v => (
      table.cell(breakable: false, box(fill: rgb(v.colour), radius: 2pt, inset: (x: 4pt), outset: (y: 2.5pt), text(7.5pt, white, weight: "bold", v.word))),
      text(weight: "bold", v.check),
      v.finding,
    ))
    .flatten(),
)

#let grid-of(b, rows, pad) = table(
  columns: b.widths.map(width => width * 1fr),
  align: (x, y) => (if b.numeric.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
  stroke: (x, y) => (bottom: if y == 0 { 0.7pt + navy } else { rule }),
  inset: (x, y) => (y: pad, right: pad, left: if x > 0 and not b.numeric.at(x) { 9pt } else { pad }),
  table.header(..b.headings.map(name => text(navy, weight: "bold", name))),
  ..rows.flatten(),
)

// A long, narrow table is set in two columns.
#let figures(b) = {
  caption(b.title)
  if b.narrow {
    set text(6.2pt)
    for rows in b.rows.chunks(calc.ceil(b.rows.len() / calc.ceil(b.rows.len() / 60))) {
      let halves = rows.chunks(calc.ceil(rows.len() / 2)).map(half => grid-of(b, half, 1.8pt))
      block(breakable: false, grid(columns: (1fr, 1fr), column-gutter: 12pt, ..halves))
    }
  } else {
    set text(7.6pt * b.scale)
    block(breakable: not b.short, grid-of(b, b.rows, if b.numeric.contains(true) { 3pt } else { 4pt }))
  }
}

#let section(s) = {
  heading(s.title)
  if s.caption != "" { block(sticky: true, text(7.6pt, muted, s.caption)) }
  if s.verdicts.len() > 0 { verdicts(s.verdicts) }
  for (place, b) in s.blocks.enumerate() {
    // A short finding stays on the page of the exhibit that follows it.
    let leads = place + 1 < s.blocks.len() and s.blocks.at(place + 1).kind != "text"
    if b.kind == "text" { block(sticky: leads and b.text.len() < 400, par(b.text)) } else if b.kind == "table" { figures(b) } else {
      caption(b.title)
      image(bytes(b.picture), format: "svg", width: 100%, alt: b.title)
    }
  }
}

#text(22pt, navy, weight: "bold", doc.title)
#block(above: 0.9em, text(13pt, doc.subtitle))
#text(muted, doc.status)
#line(length: 100%, stroke: 1pt + navy)
#for s in doc.front { section(s) }

#if doc.front_stands_alone { pagebreak() }
#if doc.contents { outline(title: "Contents") }
#set heading(numbering: "1.")
#for s in doc.sections { section(s) }
