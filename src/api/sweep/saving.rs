//! A sweep's results as files.

use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use foldhash::HashMap;

use super::setup::NamedCell;
use super::{Sweep, SweepOutcome, SweepPart};
use crate::error::{Error, Result};
use crate::files::save::save_atomically;
use crate::rules::sampling::Sampling;
use crate::sweep::report::{self, Contents, FirstRows, OutputSeries, ReportColumn, SAMPLE_ROWS};
use crate::sweep::scenarios::{Batch, CsvWriter, workbook_extension};
use crate::workbook::address::{Area, Cell, Direction};

/// A range with fewer cells in a line than this has a page for each.
const SHORTEST_SERIES: usize = 4;

pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Write { path: path.into(), cause }
}

impl Sweep {
    /// Runs, and writes a header and one row for each scenario: its inputs, then its outputs.
    ///
    /// Text that a spreadsheet would take for something else gets an apostrophe before it.
    pub fn write_csv(&mut self, out: impl Write + Send) -> Result<SweepOutcome> {
        let outcome = self.csv(out, Path::new("the results"));
        self.complete(outcome)
    }

    /// Runs, and saves the results: as a report with charts if `path` ends in `.xlsx`, and otherwise as CSV.
    ///
    /// Whatever happens, `path` holds its old contents or the new ones.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<SweepOutcome> {
        self.save_any(path.as_ref(), None)
    }

    /// As [`conclude`](Self::conclude), and saves the report with charts. Only the scenarios that it lists are run here.
    pub fn save_report(&mut self, part: SweepPart, path: impl AsRef<Path>) -> Result<SweepOutcome> {
        self.save_any(path.as_ref(), Some(part))
    }

    fn save_any(&mut self, path: &Path, part: Option<SweepPart>) -> Result<SweepOutcome> {
        let extension = workbook_extension(path);
        if let Some(extension) = extension.filter(|&extension| extension != "xlsx") {
            return Err(Error::Invalid(format!("results are saved as .csv or .xlsx, not .{extension}")));
        }
        let is_report = extension.is_some() || part.is_some();
        let mut sources =
            self.setup.workbook.engine.book.path.as_deref().into_iter().chain(self.setup.feed.path.as_deref());
        if path
            .canonicalize()
            .is_ok_and(|path| sources.any(|source| source.canonicalize().is_ok_and(|same| same == path)))
        {
            return Err(Error::Invalid(format!(
                "the sweep reads {}, so the results must go elsewhere",
                path.display()
            )));
        }
        let (mut outcome, mut end) = (SweepOutcome::default(), Instant::now());
        let saved = save_atomically(path, None, |file| {
            let written = if is_report { self.xlsx(file, path, part) } else { self.csv(file, path) };
            (outcome, end) = (written.map_err(io::Error::other)?, Instant::now());
            Ok(())
        });
        saved.map_err(|error: io::Error| error.downcast().unwrap_or_else(unwritable(path)))?;
        outcome.writing += end.elapsed();
        self.complete(Ok(outcome))
    }

    fn csv(&mut self, out: impl Write + Send, path: &Path) -> Result<SweepOutcome> {
        let mut writer = CsvWriter::new(out, self.inputs().chain(self.outputs()), &self.setup.feed.are_kept)
            .map_err(unwritable(path))?;
        self.stream(self.has_statistics, Some(&mut |batch: &Batch| writer.write(batch).map_err(unwritable(path))))
    }

    fn xlsx(&mut self, out: impl Write, path: &Path, part: Option<SweepPart>) -> Result<SweepOutcome> {
        let (mut sample, had_tornado) = (FirstRows::default(), std::mem::replace(&mut self.has_tornado, true));
        let mut keep = |batch: &Batch| {
            sample.add(batch);
            Ok(())
        };
        let outcome = match part {
            None => self.stream(true, Some(&mut keep)),
            Some(part) => {
                self.run_range(0..SAMPLE_ROWS as u64, false, Some(&mut keep)).and_then(|_| self.outcome(part))
            }
        };
        self.has_tornado = had_tornado;
        let (mut outcome, start) = (outcome?, Instant::now());
        report::write(out, &self.contents(&outcome, sample)).map_err(unwritable(path))?;
        outcome.writing += start.elapsed();
        Ok(outcome)
    }

    fn contents<'a>(&self, outcome: &'a SweepOutcome, sample: FirstRows) -> Contents<'a> {
        let (setup, book) = (&self.setup, &self.setup.workbook.engine.book);
        let formats = setup.workbook.origin.number_formats(book);
        let format = |cell: Cell| report::without_fill(formats.code(cell).unwrap_or("General"));
        let place = |area: Area| if book.sheet(area.sheet).is_scratch { String::new() } else { book.label(area) };
        let column = |NamedCell { name, cell }: &NamedCell| {
            let area = setup.feed.ranges.iter().copied().find(|range| range.first() == *cell).unwrap_or(cell.area());
            let title =
                book.caption(area).filter(|_| !book.sheet(cell.sheet).is_scratch).unwrap_or_else(|| name.clone());
            ReportColumn { title, place: place(area), format: format(*cell) }
        };
        let columns = |named: &[NamedCell]| {
            let (mut all, mut uses): (Vec<ReportColumn>, HashMap<String, usize>) =
                (named.iter().map(column).collect(), HashMap::default());
            all.iter().for_each(|own| *uses.entry(own.title.clone()).or_default() += 1);
            for (own, named) in all.iter_mut().zip(named).filter(|(own, _)| uses[&own.title] > 1) {
                own.title += &format!(" ({})", named.cell.pos);
            }
            all
        };
        let own_rule = |input: &NamedCell| {
            book.formula_text(input.cell).map_or(String::new(), |text| format!("={}", text.replace("_xll.", "")))
        };
        let rules = setup.feed.rules.iter().cloned().chain(setup.inputs[setup.feed.rules.len()..].iter().map(own_rule));
        let series = |&(area, first): &(Area, usize)| {
            let lines =
                if area.rect.width() == 1 { vec![area.rect] } else { area.rect.pieces(Direction::Down, 1).collect() };
            let len = area.rect.cell_count() as usize / lines.len();
            let shown = move |cell: Cell| {
                report::shown(
                    &book.texts.unpack(book.get(cell)).unwrap_or_default(),
                    &format(cell),
                    book.settings.dates,
                )
            };
            lines.into_iter().enumerate().filter(move |_| len >= SHORTEST_SERIES).map(move |(index, line)| {
                let (line, start) = (line.on(area.sheet), first + index * len);
                let periods = book.periods_of(line).map_or_else(
                    || (1..=len).map(|period| period.to_string()).collect(),
                    |row| row.cells().map(shown).collect(),
                );
                let title = book
                    .caption(line)
                    .filter(|_| !book.sheet(line.sheet).is_scratch)
                    .unwrap_or_else(|| setup.outputs[start].name.clone());
                OutputSeries { title, place: place(line), outputs: start..start + len, periods }
            })
        };
        Contents {
            model: book.file_name().into_owned(),
            facts: self.facts(outcome),
            inputs: columns(&setup.inputs),
            rules: rules.collect(),
            base_inputs: &outcome.base_inputs,
            outputs: columns(&setup.outputs),
            series: setup.ranges.iter().flat_map(series).collect(),
            statistics: &outcome.statistics,
            by: &outcome.by,
            groups: &outcome.groups,
            report: &outcome.report,
            sample,
            dates: book.settings.dates,
        }
    }

    /// What a reader needs to know where the figures came from.
    fn facts(&self, outcome: &SweepOutcome) -> Vec<(&'static str, String)> {
        let (workbook, scenarios) = (&self.setup.workbook, &self.setup.scenarios);
        let sampling = match scenarios.sampling {
            Sampling::Random => "plain random sampling",
            Sampling::LatinHypercube => "a Latin hypercube",
            Sampling::Sobol => "a scrambled Sobol sequence",
        };
        let count = report::shown(&(outcome.scenarios as f64).into(), "#,##0", Default::default());
        let mut facts = vec![("Model", workbook.engine.book.file_name().into_owned())];
        facts.extend(
            workbook
                .version
                .lock()
                .as_ref()
                .and_then(|version| version.digest())
                .map(|digest| ("SHA-256 of its file", digest)),
        );
        facts.extend(
            workbook.is_edited.then(|| ("Edits", "Some cells were changed after the file was read.".to_owned())),
        );
        facts.push((
            "Scenarios",
            outcome.report.seed.map_or(count.clone(), |seed| format!("{count}, by {sampling} with the seed {seed}")),
        ));
        facts.extend(
            scenarios
                .correlations
                .iter()
                .map(|(inputs, rho)| ("Rank correlation", format!("{}: {rho}", inputs.join(", ")))),
        );
        facts.extend(
            scenarios.goal.iter().map(|goal| {
                ("Goal seek", format!("{} is changed until {} is {}", goal.changed, goal.target, goal.value))
            }),
        );
        facts.extend(self.command.clone().map(|command| ("To repeat it", command)));
        facts.push(("Made by", concat!("xlcalc ", env!("CARGO_PKG_VERSION")).to_owned()));
        facts
    }
}
