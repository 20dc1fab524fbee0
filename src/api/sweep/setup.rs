//! Finds the cell of each column of a sweep.

use super::MOST_OUTPUTS;
use crate::api::Workbook;
use crate::error::{Error, Result};
use crate::graph::Region;
use crate::recalc::Options;
use crate::rules::sampling::{Sampler, Sampling};
use crate::rules::typing::typed;
use crate::sweep::scenarios::{self, Feed, Goal, InputCell, Resolver, Scenarios, unread};
use crate::sweep::{CompiledModel, Marked, Numbering, RiskModel, Seek};
use crate::workbook::address::{Area, Cell, SheetId};
use crate::workbook::value::{Value, same_but_for_case};

/// The most cells with distributions that are listed as inputs, since sensitivities cost the inputs times the outputs.
const MOST_OBSERVED: usize = 1024;

/// One column of the results.
#[derive(Clone)]
pub struct NamedCell {
    pub name: String,
    pub cell: Cell,
}

/// Whether the cells in which the workbook draws from its own distributions are listed as inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnInputs {
    Listed,
    Unlisted,
}

pub struct Setup {
    /// A copy, with cells for the formulas among the outputs.
    pub workbook: Workbook,
    pub scenarios: Scenarios,
    pub feed: Feed,
    /// The feed's inputs, and then the cells with distributions of the workbook's own.
    pub inputs: Vec<NamedCell>,
    pub outputs: Vec<NamedCell>,
    /// The ranges among the outputs, each with the place of its first cell.
    pub ranges: Vec<(Area, usize)>,
    pub seek: Option<Seek>,
    pub warnings: Vec<String>,
    /// The keys of the random streams from which the workbook's own distributions draw.
    own_places: Vec<u64>,
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(message.into()))
}

impl Setup {
    pub fn new(
        mut workbook: Workbook,
        scenarios: &Scenarios,
        outputs: &[&str],
        own: OwnInputs,
        options: &Options,
    ) -> Result<Self> {
        if !scenarios.kept.is_empty() || !scenarios.by.is_empty() {
            workbook.engine.scratch_sheet();
        }
        let feed = Feed::open(scenarios, &workbook.references(options)?)?;
        let seek = scenarios.goal.as_ref().map(|goal| workbook.seek(goal, options)).transpose()?;
        feed.ranges.iter().try_for_each(|&range| workbook.engine.tie(range))?;
        let risk = RiskModel::find(&workbook.engine, options)?;
        let inputs = feed.inputs.iter().map(|input| NamedCell { name: input.name.clone(), cell: input.cell }).collect();
        let changed = scenarios
            .goal
            .iter()
            .zip(seek)
            .map(|(goal, seek)| NamedCell { name: goal.changed.clone(), cell: seek.changed });
        let (scenarios, own_places, (ranges, warnings)) = (scenarios.clone(), risk.places.clone(), Default::default());
        let mut setup =
            Self { outputs: changed.collect(), workbook, scenarios, feed, inputs, ranges, seek, warnings, own_places };
        outputs.iter().try_for_each(|reference| setup.add_outputs(reference, &risk))?;
        if outputs.is_empty() && seek.is_none() {
            let marked = risk.outputs.iter().filter(|output| !risk.after_simulation.touches(output.cell.area()));
            setup.outputs = marked
                .take(MOST_OUTPUTS as usize)
                .map(|output| setup.named(output.cell, output.name.as_deref()))
                .collect();
        }
        if setup.outputs.is_empty() {
            return invalid(
                "a sweep needs at least one output cell: name one, since no formula is marked with RiskOutput",
            );
        }
        setup.drop_unread(risk.after_simulation.clone());
        setup.check_inputs(if own == OwnInputs::Listed { &risk.inputs } else { &[] });
        setup.groups()?;
        setup.workbook.engine.set_sampler(Some(setup.sampler()?));
        Ok(setup)
    }

    fn named(&self, cell: Cell, name: Option<&str>) -> NamedCell {
        NamedCell { name: name.map_or_else(|| self.workbook.engine.book.label(cell.area()), str::to_owned), cell }
    }

    fn add_outputs(&mut self, reference: &str, risk: &RiskModel) -> Result<()> {
        let is_formula = reference.trim_start().starts_with('=');
        let area = match is_formula {
            true => Some(self.workbook.engine.add_scratch_formula(reference, SheetId(0))?),
            false => self
                .workbook
                .used_area(reference)
                .or_else(|error| risk.named(reference).map(|cell| Some(cell.area())).ok_or(error))?,
        };
        let Some(area) = area else { return Ok(()) };
        if area.rect.cell_count() + self.outputs.len() as u64 > MOST_OUTPUTS {
            return invalid(format!("with `{reference}` there are more than {MOST_OUTPUTS} outputs"));
        }
        self.ranges.extend((!area.rect.is_cell()).then_some((area, self.outputs.len())));
        for (cell, place) in area.cells().zip(1..) {
            self.outputs.push(match (area.rect.is_cell(), is_formula) {
                (true, _) => self.named(cell, Some(reference)),
                (false, true) => self.named(cell, Some(&format!("{reference} [{place}]"))),
                (false, false) => self.named(cell, None),
            });
        }
        Ok(())
    }

    /// The cells whose values a run needs.
    fn wanted(&self) -> Vec<Cell> {
        self.outputs.iter().map(|output| output.cell).chain(self.seek.map(|seek| seek.target)).collect()
    }

    /// Removes the formulas among `cells` on which no output depends, so that they are not reported as not calculated.
    fn drop_unread(&mut self, mut cells: Region) {
        let (wanted, engine) = (self.wanted().into_iter().map(Cell::area).collect(), &mut self.workbook.engine);
        if let Some(read) = (!cells.is_empty()).then(|| engine.graph().upstream(wanted)).flatten() {
            read.areas().into_iter().for_each(|area| cells.remove(area));
            // An array of which an output reads a part cannot be cleared, and stays.
            cells.areas().into_iter().for_each(|area| _ = engine.clear(area));
        }
    }

    /// Warns of the inputs that can have no effect, and adds the workbook's own.
    fn check_inputs(&mut self, own: &[Marked]) {
        let (wanted, engine) = (self.wanted(), &mut self.workbook.engine);
        let fed =
            self.feed.inputs.iter().zip(&self.feed.are_kept).filter(|entry| !entry.1).map(|entry| entry.0.clone());
        let fed: Vec<InputCell> = fed.collect();
        let lost = fed.iter().filter(|input| wanted.contains(&input.cell) && engine.book.source(input.cell).is_some());
        self.warnings.extend(lost.map(|input| format!("`{}` is an input too, so its formula is not used", input.name)));
        // The model takes over this engine's graph, so that is made only once.
        self.warnings.extend(unread::warnings(engine, &fed, &wanted));
        if own.is_empty() {
            return;
        }
        let read = engine.graph().upstream(wanted.iter().map(|cell| cell.area()).collect());
        let is_replaced = |cell: Cell| {
            fed.iter().any(|input| input.cell == cell) || self.seek.is_some_and(|seek| seek.changed == cell)
        };
        let own = own.iter().filter(|input| {
            !is_replaced(input.cell) && read.as_ref().is_none_or(|read| read.touches(input.cell.area()))
        });
        let own: Vec<NamedCell> = own.map(|input| self.named(input.cell, input.name.as_deref())).collect();
        if own.len() > MOST_OBSERVED {
            self.warnings.push(format!(
                "all {} cells with distributions vary, but only the first {MOST_OBSERVED} are listed as inputs",
                own.len()
            ));
        }
        self.inputs.extend(own.into_iter().take(MOST_OBSERVED));
    }

    /// The places of the inputs whose values make groups.
    pub fn groups(&self) -> Result<Vec<usize>> {
        let place = |name: &String| {
            let by_name = self.inputs.iter().position(|input| same_but_for_case(&input.name, name));
            let by_cell = || {
                self.workbook.cell(name).ok().and_then(|cell| self.inputs.iter().position(|input| input.cell == cell))
            };
            by_name.or_else(by_cell).ok_or_else(|| {
                Error::Invalid(format!("cannot group by `{name}`: it is no input, and no column of the scenarios"))
            })
        };
        self.scenarios.by.iter().map(place).collect()
    }

    pub fn sampler(&self) -> Result<Sampler> {
        let Scenarios { sampling, strata, simulation, .. } = self.scenarios;
        let places = self.feed.places().chain(self.own_places.iter().copied());
        let count = match strata.or(self.feed.total()) {
            None if sampling == Sampling::LatinHypercube => {
                return invalid(
                    "a Latin hypercube needs to know how many scenarios there are, so they cannot come from a pipe",
                );
            }
            count => count.unwrap_or(1),
        };
        let mut sampler = Sampler::new(sampling, count, places);
        sampler.simulation = simulation
            .unwrap_or(1)
            .checked_sub(1)
            .ok_or_else(|| Error::Invalid("simulations are numbered from 1".into()))?;
        Ok(sampler)
    }

    /// Its columns are the inputs, the outputs, and last the target of a goal seek.
    pub fn model(&self, options: &Options) -> Result<CompiledModel> {
        let supplies = self.feed.supplies().into_iter().chain(self.seek.map(|seek| seek.input())).collect();
        let columns: Vec<Cell> = self
            .inputs
            .iter()
            .chain(&self.outputs)
            .map(|column| column.cell)
            .chain(self.seek.map(|seek| seek.target))
            .collect();
        let numbering = if self.seek.is_some() { Numbering::Listed } else { Numbering::Consecutive };
        CompiledModel::numbered(numbering, &self.workbook.engine, supplies, &columns, &options.clone().quiet())
    }
}

impl Workbook {
    /// Resolves a goal to cells. `self` must be a copy, since a goal that is no number gets a scratch cell.
    pub(in crate::api) fn seek(&mut self, goal: &Goal, options: &Options) -> Result<Seek> {
        let references = self.references(options)?;
        let changed = references.cell(&goal.changed)?;
        let bounds = scenarios::bounds(&goal.bounds, &references);
        let bounds =
            bounds.or_else(|why| invalid(format!("cannot keep `{}` within `{}`: {why}", goal.changed, goal.bounds)))?;
        let start = references.constant(changed, &[])?.as_number().unwrap_or(0.0);
        let own_cell =
            if goal.target.trim_start().starts_with('=') { None } else { Some(references.cell(&goal.target)?) };
        drop(references);
        let mut formula = |text: &str| self.engine.add_scratch_formula(text, SheetId(0)).map(Area::first);
        let target = own_cell.map_or_else(|| formula(&goal.target), Ok)?;
        let (target, goal_value) = match typed(goal.value.trim(), self.engine.book.settings.dates) {
            Value::Number(number) => (target, number),
            _ => {
                let text = format!(
                    "=({}-({}))",
                    self.engine.book.label(target.area()),
                    goal.value.trim().trim_start_matches('=')
                );
                (self.engine.add_scratch_formula(&text, SheetId(0))?.first(), 0.0)
            }
        };
        let read = self.engine.graph().upstream([target.area()].into_iter().collect());
        if read.is_some_and(|read| !read.touches(changed.area()))
            && self.engine.book.blocks().all(|block| !block.1.is_spill())
        {
            let changed = self.engine.book.label(changed.area());
            let own = own_cell.map_or(String::new(), |cell| format!(" ({})", self.engine.book.label(cell.area())));
            return invalid(format!("`{}`{own} does not depend on `{}` ({changed})", goal.target, goal.changed));
        }
        Ok(Seek { target, goal: goal_value, changed, start, bounds })
    }
}
