//! Goal seek and optimisation.

use super::Workbook;
use crate::error::{Error, Result};
use crate::recalc::{Engine, Options};
use crate::rules::number_text::number_to_text;
use crate::solve::{
    self, Aim, ConstraintValues, Formulation, FoundPoint, PRECISION, Problem, Solution, SolvedCell, Verdict,
};
use crate::sweep::scenarios::{self, Goal};
use crate::sweep::{PointModel, RootOutcome};
use crate::workbook::address::Cell;
use crate::workbook::value::Packed;

const ROOT_FINDING: &str = "bracketing and interpolation";

/// A problem's cells, and the point that a search has found for it.
struct SolveCandidate {
    variables: Vec<Cell>,
    /// The objective or the target.
    shown: Option<Cell>,
    formulation: Formulation,
    /// For a goal seek, its cell and what the compiled model gave there.
    reached: Option<(Cell, f64)>,
    found: FoundPoint,
}

impl Workbook {
    /// Seeks a goal, or optimises. If a solution is found, the changing cells get it and the workbook is calculated.
    /// Otherwise the workbook is not changed.
    ///
    /// The search runs on the compiled model, with one set of random numbers. Its answer is checked by a plain recalculation.
    pub fn solve(&mut self, problem: &Problem, options: &Options) -> Result<Solution> {
        let (mut copy, seed) = (self.clone(), options.seed.unwrap_or(0));
        let options = options.fixed(self.engine.book.settings.dates);
        let (mut solution, values) =
            copy.failures().watch(|| options.install(|| copy.search(problem, seed, &options.clone().quiet())))?;
        if solution.is_found() {
            values.into_iter().try_for_each(|(cell, value)| self.fill_value(cell.area(), value))?;
            let search = std::mem::replace(&mut solution.report, self.calculate(&options.on_cpu())?);
            solution.report.include(search);
        }
        options.on_complete.iter().for_each(|listener| listener(&solution.report));
        Ok(solution)
    }

    /// Solves, and gives the values of the changing cells too. It edits `self`, which must be a copy.
    fn search(&mut self, problem: &Problem, seed: u64, options: &Options) -> Result<(Solution, Vec<(Cell, Packed)>)> {
        let problem = match &problem.aim {
            Aim::Saved(sheet) => &solve::saved(&self.engine.book, sheet.as_deref(), problem)?,
            _ => problem,
        };
        let before = self.base_case(options)?;
        let candidate = match (&problem.aim, &problem.variables[..]) {
            (Aim::Target(target, value), [(changed, bounds)])
                if problem.is_goal_seek() && self.cell(changed).is_ok() =>
            {
                let [target, value, changed, bounds] = [target, value, changed, bounds].map(String::clone);
                self.seek_goal(&Goal { target, value, changed, bounds }, options)?
            }
            _ => self.optimise(problem, &before, seed, options)?,
        };
        let values: Vec<(Cell, Packed)> =
            candidate.variables.iter().zip(&candidate.found.x).map(|(&cell, &value)| (cell, value.into())).collect();
        let replaced = candidate.variables.iter().find(|&&cell| self.engine.book.source(cell).is_some()).copied();
        values.iter().try_for_each(|&(cell, value)| self.fill_value(cell.area(), value))?;
        let check = self.engine.calculate(&options.on_cpu(), None)?;
        let mut solution = self.judge(candidate, &before);
        solution.report.not_calculated = check.not_calculated;
        solution.report.warnings.extend(
            replaced.map(|cell| format!("the changing cell {} loses its formula", self.engine.book.label(cell.area()))),
        );
        Ok((solution, values))
    }

    fn seek_goal(&mut self, goal: &Goal, options: &Options) -> Result<SolveCandidate> {
        let seek = self.seek(goal, options)?;
        let mut points = PointModel::new(&self.engine, &[], &[seek.target], Some(seek), options)?;
        let reached = points.evaluate(1, |_, _| Packed::ZERO)?[0].number_or_nan();
        let Goal { target, value, changed, .. } = goal;
        let (x, reason) = match points.ends[0] {
            RootOutcome::Root(x) => (x, None),
            RootOutcome::Step(x) => {
                (x, Some(format!("{target} jumps across {value} where {changed} is {}", number_to_text(x))))
            }
            RootOutcome::NoCrossing(x) => {
                (x, Some(format!("{target} did not reach {value} for any value of {changed} that was tried")))
            }
        };
        let verdict = if reason.is_none() { Verdict::Reached } else { Verdict::Infeasible };
        let found = FoundPoint {
            evaluations: points.model.lanes_run(),
            report: points.model.report(),
            ..FoundPoint::new(vec![x], verdict, ROOT_FINDING, reason.as_deref())
        };
        let shown = self.cell(target).ok().or(Some(seek.target));
        Ok(SolveCandidate {
            variables: vec![seek.changed],
            shown,
            formulation: Formulation::default(),
            reached: Some((seek.target, reached)),
            found,
        })
    }

    fn optimise(&mut self, problem: &Problem, before: &Engine, seed: u64, options: &Options) -> Result<SolveCandidate> {
        let references = self.references(options)?;
        let bounds = |(reference, text): &(String, String)| {
            scenarios::bounds(text, &references)
                .map_err(|why| Error::Invalid(format!("cannot keep `{reference}` within `{text}`: {why}")))
        };
        let bounds = problem.variables.iter().map(bounds).collect::<Result<Vec<_>>>()?;
        drop(references);
        let mut formulation = Formulation::new(&mut self.engine, problem, &bounds)?;
        let variables: Vec<Cell> = formulation.variables.iter().map(|variable| variable.cell).collect();
        let start: Vec<f64> = variables.iter().map(|&cell| before.book.get(cell).as_number().unwrap_or(0.0)).collect();
        let found = solve::optimise(&mut self.engine, problem, &mut formulation, &start, seed, options)?;
        Ok(SolveCandidate { variables, shown: formulation.shown, formulation, reached: None, found })
    }

    /// The workbook has been calculated at the candidate's point.
    fn judge(
        &self,
        SolveCandidate { variables, shown, formulation, reached, found }: SolveCandidate,
        before: &Engine,
    ) -> Solution {
        let book = &self.engine.book;
        let outputs: Vec<f64> = formulation.outputs.iter().map(|&cell| Formulation::number(book.get(cell))).collect();
        let constraints = formulation.constraints.iter().map(|own| {
            let [left, right] = own.sides.map(|side| Some(side.value(&outputs)).filter(|value| !value.is_nan()));
            let is_binding = own.relative_residual(&outputs).abs() <= PRECISION;
            ConstraintValues {
                constraint: own.text.clone(),
                left,
                right,
                is_met: own.excess(&outputs) <= PRECISION,
                is_binding,
            }
        });
        let solved = |cell: Cell| {
            let is_own = !book.sheet(cell.sheet).is_scratch;
            SolvedCell {
                cell: if is_own {
                    book.label(cell.area())
                } else {
                    format!("={}", book.formula_text(cell).unwrap_or_default())
                },
                label: book.caption(cell.area()),
                before: is_own.then(|| book.texts.unpack(before.book.get(cell))).flatten(),
                value: book.texts.unpack(book.get(cell)),
            }
        };
        let FoundPoint { verdict, method, reason, evaluations, mut report, .. } = found;
        report.notes.extend(formulation.notes.iter().cloned());
        let (objective, variables) = (shown.map(solved), variables.into_iter().map(solved).collect());
        let mut solution = Solution {
            verdict,
            method,
            reason,
            evaluations,
            objective,
            variables,
            constraints: constraints.collect(),
            report,
        };
        // An iteration stops within the workbook's own tolerance.
        let slack = |value: f64| {
            PRECISION * value.abs().max(1.0) + book.settings.iteration.map_or(0.0, |iteration| iteration.delta)
        };
        let holds = reached.is_none_or(|(cell, value)| (book.get(cell).number_or_nan() - value).abs() <= slack(value))
            && formulation.objective.is_none_or(|(place, _)| !outputs[place].is_nan())
            && solution.constraints.iter().all(ConstraintValues::is_met);
        if solution.is_found() && !holds {
            (solution.verdict, solution.reason) = (
                Verdict::Infeasible,
                Some("a plain recalculation does not bear out the point that the search found".into()),
            );
        }
        solution
    }
}
