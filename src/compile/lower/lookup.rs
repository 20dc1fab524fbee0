//! INDEX, MATCH, and the lookups, each of which is an INDEX of a MATCH.

use std::rc::Rc;

use foldhash::HashMap;

use super::apply::{Folded, TracedCall};
use super::order::count_below;
use super::scalar::TextSet;
use super::table::RealColumn;
use super::window::{TracedWindow, clamped};
use super::{Lowered, Lowerer, NotLowered, Scalar, Traced};
use crate::functions::{Lookup, MATCH, Operand, XMATCH, extended_results};
use crate::ir::numeric::Real;
use crate::ir::{ArraySymbol, Flag, Kind, Symbol};
use crate::rules::criteria::Criterion;
use crate::rules::wildcard::Wildcard;
use crate::workbook::address::Area;
use crate::workbook::value::{ErrorKind, Value, is_overlong_key};

/// How a row or column is searched.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SearchMode {
    /// MATCH's third argument, by its sign.
    Classic(i8),
    /// XMATCH's two modes.
    Extended(i8, i8),
}

/// The result of a search of constant keys, as a function of the number sought. It depends only on how the number ranks
/// among the keys, so the interpreter is asked once for each key and each gap between keys. Its results on unsorted
/// data are thus reproduced without a second implementation.
pub struct StepFunction {
    /// The distinct numbers among the keys, from the least up.
    numbers: Vec<f64>,
    sorted: ArraySymbol,
    /// Both are indexed by how many of `numbers` are at most the number sought. They hold the result if it equals the
    /// greatest of those, and if it does not.
    on_key: RealColumn,
    in_gap: RealColumn,
}

pub type Searches = HashMap<(Area, SearchMode), Rc<StepFunction>>;

/// A place that counts from one, or `#N/A` for zero.
fn found(place: Symbol) -> Scalar {
    Scalar::from(place).failing(place.equals(0.0) & ErrorKind::NotAvailable.into())
}

impl Lowerer<'_> {
    pub fn lookup(&mut self, call: TracedCall, lookup: Lookup) -> Lowered<Traced> {
        if lookup == Lookup::Index {
            return self.index(call);
        } else if call.arg(1).is_value()
            && call.arg(1).lone_fault() != Flag::FALSE
            && !matches!(call.arg(1), Traced::Scalar(table) if table.may_be(Kind::Number))
        {
            // A reference that moves, such as an OFFSET, has given an error in place of the table.
            return Ok(Scalar::from(ErrorKind::Value)
                .failing(self.first_value(call.arg(0))?.fault | call.arg(1).lone_fault())
                .into());
        }
        let is_grid = |arg: &Traced| !arg.is_value() && arg.lone_fault() == Flag::FALSE;
        let (key, table) = (call.arg(0), call.arg(1));
        let Some((height, width)) = table.shape().filter(|_| is_grid(table)) else { return call.no_form() };
        match lookup {
            Lookup::Match if height == 1 || width == 1 => {
                let kind = if call.args.len() < 3 { 1.0 } else { self.option_at(call, 2, 0.0)? };
                self.locate(key, table, SearchMode::Classic(kind.total_cmp(&0.0) as i8)).map(Traced::from)
            }
            Lookup::XMatch if height == 1 || width == 1 => {
                let search = self.modes(call, 2)?;
                self.locate(key, table, search).map(Traced::from)
            }
            Lookup::Vertical | Lookup::Horizontal => {
                let (is_down, number) = (lookup == Lookup::Vertical, self.number_at(call, 2)?);
                let is_approximate = call.args.len() < 4 || self.option_at(call, 3, 0.0)? != 0.0;
                let (len, lines) = if is_down { (height, width) } else { (width, height) };
                let keys = self.part(table, (0, 0), if is_down { (len, 1) } else { (1, len) })?;
                let (place, line) =
                    (self.locate(key, &keys, SearchMode::Classic(is_approximate.into()))?, number.number.trunc());
                let wrong =
                    line.below(1.0) & ErrorKind::Value.into() | line.above(lines as f64) & ErrorKind::Ref.into();
                let fault = self.first_value(key)?.fault | number.fault | place.fault | wrong;
                let starts =
                    [clamped(place.number - 1.0, 0.0, len as f64 - 1.0), clamped(line - 1.0, 0.0, lines as f64 - 1.0)];
                self.cell_of(table, if is_down { starts } else { [starts[1], starts[0]] }, fault)
            }
            Lookup::Vector => {
                let (line, last) =
                    if width > height { ((1, width), (height - 1, 0)) } else { ((height, 1), (0, width - 1)) };
                let results = match call.arg(2) {
                    Traced::Known(Operand::Missing) => self.part(table, last, line)?,
                    &Traced::Known(Operand::Ref(area)) if area.rect.cell_count() < (line.0 * line.1) as u64 => {
                        extended_results(area, line.1 == 1, line.0 * line.1)
                            .ok_or_else(|| NotLowered::of(call.function))?
                            .into()
                    }
                    Traced::Window(window) if window.shape().is_some_and(|own| own.0 * own.1 < line.0 * line.1) => {
                        return call.no_form();
                    }
                    results => results.clone(),
                };
                let Some((rows, cols)) = results.shape().filter(|shape| is_grid(&results) && shape.0.min(shape.1) == 1)
                else {
                    return call.no_form();
                };
                let keys = self.part(table, (0, 0), line)?;
                let place = self.locate(key, &keys, SearchMode::Classic(1))?;
                let fault = place.fault | place.number.above((rows * cols) as f64) & ErrorKind::NotAvailable.into();
                self.cell_of(
                    &results,
                    [rows, cols].map(|len| clamped(place.number - 1.0, 0.0, len as f64 - 1.0)),
                    fault,
                )
            }
            Lookup::Extended => {
                let (results, search) = (call.arg(2), self.modes(call, 4)?);
                let Some(shape) = results.shape().filter(|_| is_grid(results)) else { return call.no_form() };
                let is_down = width == 1 && height == shape.0;
                if !is_down && (height, width) != (1, shape.1) {
                    return call.no_form();
                }
                let (key_fault, place) = (self.first_value(key)?.fault, self.locate(key, table, search)?);
                let start = Some(clamped(place.number - 1.0, 0.0, (height * width) as f64 - 1.0));
                let result = self.pick(results, if is_down { [start, None] } else { [None, start] })?;
                let result =
                    if call.is_given(3) { self.either(place.fault, call.arg(3).clone(), result) } else { result };
                Ok(self.unless(if call.is_given(3) { key_fault } else { place.fault }, result))
            }
            _ => call.no_form(),
        }
    }

    fn modes(&mut self, call: TracedCall, first: usize) -> Lowered<SearchMode> {
        match (self.option_at(call, first, 0.0)? as i8, self.option_at(call, first + 1, 1.0)? as i8) {
            modes @ ((-1..=2, 1 | -1) | (-1..=1, 2 | -2)) => Ok(SearchMode::Extended(modes.0, modes.1)),
            _ => call.no_form(),
        }
    }

    fn cell_of(&mut self, table: &Traced, starts: [Symbol; 2], fault: Flag) -> Lowered<Traced> {
        let cell = self.pick(table, starts.map(Some))?;
        let value = self.under(!fault, |this| this.first_value(&cell))?;
        Ok(value.failing(fault).into())
    }

    fn index(&mut self, call: TracedCall) -> Lowered<Traced> {
        let table = call.arg(0);
        let sizes = match (TracedWindow::of(table), table.shape()) {
            _ if call.is_given(3) || matches!(table, Traced::Known(Operand::Areas(_))) => return call.no_form(),
            (Some(window), _) => window.spans.map(|span| span.count()),
            (None, Some((height, width))) => [height, width].map(|len| Symbol::from(len as f64)),
            (None, None) => return call.no_form(),
        };
        let (mut numbers, mut fault) = ([Symbol::from(0.0); 2], table.lone_fault());
        for (index, number) in numbers.iter_mut().enumerate() {
            let given = self.number_at(call, index + 1)?;
            (*number, fault) =
                (given.number.trunc(), fault | given.fault | given.number.below(0.0) & ErrorKind::Value.into());
        }
        match (sizes[0].equals(1.0).truth(), sizes[1].above(1.0).truth()) {
            _ if call.is_given(2) => {}
            (Some(true), _) => numbers.swap(0, 1),
            (_, Some(false)) => {}
            (Some(false), _) if call.args.len() > 2 || !table.is_reference() => {}
            (Some(false), Some(true)) => fault = fault | ErrorKind::Ref.into(),
            _ => return call.no_form(),
        }
        let is_outside = numbers[0].above(sizes[0]) | numbers[1].above(sizes[1]);
        let fault = fault | is_outside & ErrorKind::Ref.into();
        // An index of zero means all the rows, or all the columns.
        let cases = |axis: usize| {
            let start = Some(clamped(numbers[axis] - 1.0, 0.0, sizes[axis].facts().most - 1.0));
            match numbers[axis].equals(0.0) {
                _ if sizes[axis].constant() == Some(1.0) => vec![(Flag::TRUE, None)],
                Flag::FALSE => vec![(Flag::TRUE, start)],
                Flag::TRUE => vec![(Flag::TRUE, None)],
                is_all => vec![(is_all, None), (Flag::TRUE, start)],
            }
        };
        let both = cases(0)
            .into_iter()
            .flat_map(|rows| cases(1).into_iter().map(move |cols| (rows.0 & cols.0, [rows.1, cols.1])));
        let part = self.by_cases(both.collect(), |this, starts| this.pick(table, starts))?;
        Ok(self.unless(fault, part))
    }

    /// The interpreter's answer, unless it needs something that varies.
    fn ask(&mut self, key: Traced, keys: &Traced, search: SearchMode) -> Lowered<Option<Scalar>> {
        let (function, modes) = match search {
            SearchMode::Classic(kind) => (&MATCH, vec![kind]),
            SearchMode::Extended(matching, searching) => (&XMATCH, vec![matching, searching]),
        };
        let args: Vec<Traced> =
            [key, keys.clone()].into_iter().chain(modes.into_iter().map(|mode| f64::from(mode).into())).collect();
        match self.fold(TracedCall { function, args: &args, site: 0 })? {
            Folded::Done(place) => self.first_value(&place).map(Some),
            _ => Ok(None),
        }
    }

    /// The place of `key` in a row or column, counted from one.
    fn locate(&mut self, key: &Traced, keys: &Traced, search: SearchMode) -> Lowered<Scalar> {
        // A single value in place of a range has rules of its own.
        let keys = &if keys.is_value() { Traced::Array(self.matrix(keys)?) } else { keys.clone() };
        let mut are_constant = self.known(keys).is_some();
        if let Some(place) = self.ask(key.clone(), keys, search)? {
            return Ok(place);
        } else if let Traced::Known(Operand::Ref(area)) = keys
            && !self.caches.searches.contains_key(&(*area, search))
        {
            self.settle(*area)?;
            are_constant = self.pending_in(*area).is_empty();
        }
        let key = self.first_value(key)?;
        if key.texts.ids().is_some_and(|ids| ids.into_iter().any(|id| is_overlong_key(&self.book.texts.get(id)))) {
            return Err(NotLowered::NoForm("it looks for a text of more than 255 characters".into()));
        }
        let place = match (Scalar { fault: Flag::FALSE, ..key }).other_cases().filter(|_| are_constant) {
            Some(others) => {
                let mut place = key.may_be(Kind::Number).then(|| self.step_to(key.number, keys, search)).transpose()?;
                for (flag, value) in others.into_iter().rev() {
                    let own = self
                        .ask(self.simplified(Scalar::from(value).into()), keys, search)?
                        .ok_or_else(NotLowered::new_text)?
                        .number;
                    place = Some(place.map_or(own, |rest| Symbol::select(flag, own, rest)));
                }
                place.unwrap_or(0.0.into())
            }
            None => self.search(key, keys, search)?,
        };
        let place = found(place).failing(key.fault);
        // A failed search holds 1 and not 0, which INDEX would take to mean a whole row or column.
        Ok(Scalar { number: place.number.max(1.0), ..place })
    }

    fn step_to(&mut self, number: Symbol, keys: &Traced, search: SearchMode) -> Lowered<Symbol> {
        let area = if let Traced::Known(Operand::Ref(area)) = keys { Some(*area) } else { None };
        let steps = match area.and_then(|area| self.caches.searches.get(&(area, search))) {
            Some(known) => known.clone(),
            None => Rc::new(self.steps(keys, search)?),
        };
        self.caches.searches.extend(area.map(|area| ((area, search), steps.clone())));
        if steps.numbers.is_empty() {
            number.0.observe();
            return Ok(steps.in_gap.at(0.0.into()));
        }
        let rank = count_below(steps.sorted, number, true);
        let is_key = steps.sorted.at(rank - 1.0).equals(number);
        Ok(Symbol::select(is_key, steps.on_key.at(rank), steps.in_gap.at(rank)))
    }

    fn steps(&mut self, keys: &Traced, search: SearchMode) -> Lowered<StepFunction> {
        let items = self.items(std::slice::from_ref(keys), Default::default())?;
        let mut numbers: Vec<f64> = items.iter().filter_map(|item| item.value.constant()?.as_number()).collect();
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        self.spend(8 * numbers.len())?;
        let ends = || [f64::MIN].into_iter().chain(numbers.iter().copied());
        let gaps: Vec<f64> =
            ends().zip(ends().skip(1).chain([f64::MAX])).map(|(low, high)| low.midpoint(high)).collect();
        let mut place = |number: f64| {
            let key = Traced::Known(Value::Number(number).into());
            Ok(self.ask(key, keys, search)?.ok_or_else(NotLowered::changing_size)?.number)
        };
        let in_gap = gaps.iter().map(|&gap| place(gap)).collect::<Lowered<Vec<_>>>()?;
        let on_key = gaps[..1].iter().chain(&numbers).map(|&number| place(number)).collect::<Lowered<Vec<_>>>()?;
        Ok(StepFunction {
            sorted: ArraySymbol::table(&numbers),
            numbers,
            on_key: RealColumn::new(on_key),
            in_gap: RealColumn::new(in_gap),
        })
    }

    /// A search of keys that vary. Zero stands for no place.
    fn search(&mut self, mut key: Scalar, keys: &Traced, search: SearchMode) -> Lowered<Symbol> {
        let (shape, used) = (keys.shape().ok_or_else(NotLowered::changing_size)?, self.used(keys)?);
        let (size, len) = (shape.0 * shape.1, (used.0 * used.1 + 1).min(shape.0 * shape.1));
        let cells = self
            .tabulate(if shape.1 == 1 { (len, 1) } else { (1, len) }, |this, row, col| this.element(keys, row, col))?
            .cells;
        cells.iter().chain([&key]).for_each(|cell| cell.observe());
        if let SearchMode::Classic(_) = search {
            key = key.as_result();
        }
        let no_form = || Err(NotLowered::NoForm("it searches keys that vary for something other than a number".into()));
        let are_numbers: Vec<Flag> = cells.iter().map(|cell| !cell.fault & cell.is(Kind::Number)).collect();
        match search {
            SearchMode::Classic(0) | SearchMode::Extended(2, 1) => self.exact(key, &cells, true, false),
            SearchMode::Extended(0 | 2, from @ (1 | -1)) if !key.may_be(Kind::Blank) || len == size => {
                self.exact(key, &cells, search == SearchMode::Extended(2, -1), from < 0)
            }
            _ if !key.is_numeric() => no_form(),
            SearchMode::Classic(1) => Ok(ascending(key.number, &cells, &are_numbers, size)),
            SearchMode::Classic(_) => Ok(descending(key.number, &cells, &are_numbers)),
            _ if len < size || cells.iter().any(|cell| !cell.is_numeric()) => no_form(),
            SearchMode::Extended(side, from @ (1 | -1)) => {
                Ok(nearest(key.number, &cells, &are_numbers, side > 0, from < 0))
            }
            SearchMode::Extended(side, from) => {
                let has_error = cells.iter().fold(Flag::FALSE, |any, cell| any | cell.fault);
                self.leave_if(has_error, "it searches keys among which is an error")?;
                Ok(bisect(key.number, &cells, side, from < 0))
            }
        }
    }

    fn exact(&mut self, key: Scalar, cells: &[Scalar], has_patterns: bool, from_end: bool) -> Lowered<Symbol> {
        let mut pattern = None;
        if has_patterns && key.may_be(Kind::Text) {
            let patterns = key.texts.ids().map(|ids| {
                ids.into_iter()
                    .map(|id| self.book.texts.get(id))
                    .filter(|text| Wildcard::is_in(text))
                    .collect::<Vec<_>>()
            });
            match (patterns.as_deref(), key.texts) {
                (Some([]), _) => {}
                (Some([only]), TextSet::One(_)) if key.kind == Kind::Text.into() => {
                    pattern = Some(Criterion::pattern(only))
                }
                (Some(_), _) => return Err(NotLowered::new_text()),
                (None, _) => {
                    let half = key.number * 0.5;
                    self.leave_if(
                        !key.fault & key.is(Kind::Text) & half.floor().below(half),
                        "it looks for a pattern that was not foreseen",
                    )?;
                }
            }
        }
        // Texts that differ in letter case are equal.
        let identity = |value: Scalar| Symbol::select(value.is(Kind::Text), value.text_class(), value.number);
        let mut place = Symbol::from(0.0);
        for step in 0..cells.len() {
            let index = if from_end { step } else { cells.len() - 1 - step };
            let cell = cells[index];
            let is_same = match &pattern {
                Some(pattern) => self.matches(pattern, cell)?,
                None => {
                    let kinds = [Kind::Number, Kind::Text, Kind::Bool, Kind::Blank].into_iter();
                    let is_alike = kinds.fold(Flag::FALSE, |any, kind| any | cell.is(kind) & key.is(kind));
                    !cell.fault & is_alike & identity(cell).equals(identity(key))
                }
            };
            place = Symbol::select(is_same, index as f64 + 1.0, place);
        }
        Ok(place)
    }
}

/// The twin of the interpreter's `LookupVector::ascending`, probe for probe. Past `cells` all is blank, up to `size`.
fn ascending(key: Symbol, cells: &[Scalar], are_numbers: &[Flag], size: usize) -> Symbol {
    let (len, none) = (cells.len(), Symbol::from(size as f64));
    // For each place: the next number from there on, and the end of the run of equal numbers that it starts.
    let (mut next, mut run_end) = (vec![none; len + 1], vec![Symbol::from(len as f64); len + 1]);
    for index in (0..len).rev() {
        next[index] = Symbol::select(are_numbers[index], index as f64, next[index + 1]);
        if let Some(after) = cells.get(index + 1) {
            let goes_on = are_numbers[index + 1] & after.number.equals(cells[index].number);
            run_end[index] = Symbol::select(goes_on, run_end[index + 1], index as f64 + 1.0);
        }
    }
    let has_gaps = len < size || are_numbers.iter().any(|&is_number| is_number != Flag::TRUE);
    let (next, run_end, numbers) =
        (RealColumn::new(next), RealColumn::new(run_end), RealColumn::new(cells.iter().map(|cell| cell.number)));
    let (mut low, mut end, mut place) = (Symbol::from(0.0), none, Symbol::from(0.0));
    for _ in 0..=size.ilog2() {
        let middle = ((low + end - 1.0) * 0.5).floor();
        let probe = if has_gaps { next.at(middle) } else { middle };
        let (is_found, cell) = (low.below(end) & probe.below(end), numbers.at(probe));
        let (is_less, is_equal) = (is_found & cell.below(key), is_found & cell.equals(key));
        place = Symbol::select(is_less, probe + 1.0, Symbol::select(is_equal, run_end.at(probe).min(end), place));
        (low, end) = (
            Symbol::select(is_less, probe + 1.0, Symbol::select(is_equal, end, low)),
            Symbol::select(is_less | is_equal, end, middle),
        );
    }
    clamped(place, 0.0, size as f64)
}

/// The twin of `LookupVector::descending`.
fn descending(key: Symbol, cells: &[Scalar], are_numbers: &[Flag]) -> Symbol {
    let (mut place, mut has_stopped) = (Symbol::from(0.0), Flag::FALSE);
    for (index, (cell, &is_number)) in cells.iter().zip(are_numbers).enumerate() {
        place = Symbol::select(!has_stopped & is_number & cell.number.at_least(key), index as f64 + 1.0, place);
        has_stopped = has_stopped | is_number & cell.number.at_most(key);
    }
    place
}

/// The twin of `LookupVector::nearest`, among numbers and errors.
fn nearest(key: Symbol, cells: &[Scalar], are_numbers: &[Flag], is_larger: bool, from_end: bool) -> Symbol {
    let turned = |number: Symbol| if is_larger { -number } else { number };
    let (mut place, mut best) = (Symbol::from(0.0), Symbol::from(f64::NEG_INFINITY));
    for (index, (cell, &is_number)) in cells.iter().zip(are_numbers).enumerate() {
        let number = turned(cell.number);
        let is_better =
            is_number & number.at_most(turned(key)) & if from_end { number.at_least(best) } else { number.above(best) };
        (place, best) = (Symbol::select(is_better, index as f64 + 1.0, place), Symbol::select(is_better, number, best));
    }
    place
}

/// The twin of `LookupVector::bisect`, among numbers.
fn bisect(key: Symbol, cells: &[Scalar], side: i8, is_descending: bool) -> Symbol {
    let size = cells.len() as f64;
    let place = |rank: Symbol| if is_descending { Symbol::from(size - 1.0) - rank } else { rank };
    let (numbers, mut low, mut end) =
        (RealColumn::new(cells.iter().map(|cell| cell.number)), Symbol::from(0.0), Symbol::from(size));
    for _ in 0..=cells.len().ilog2() {
        let (is_open, middle) = (low.below(end), ((low + end - 1.0) * 0.5).floor());
        let is_less = numbers.at(place(middle)).below(key);
        (low, end) =
            (Symbol::select(is_open & is_less, middle + 1.0, low), Symbol::select(is_open & !is_less, middle, end));
    }
    let is_equal = low.below(size) & numbers.at(place(low)).equals(key);
    let rank = Symbol::select(is_equal, low, [low - 1.0, (-1.0).into(), low][(side + 1) as usize]);
    clamped(Symbol::select(rank.at_least(0.0) & rank.below(size), place(rank) + 1.0, 0.0), 0.0, size)
}
