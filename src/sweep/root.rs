//! Looks for the input at which one output meets its target, in one lane.
//!
//! The search asks for one value at a time, so that many lanes can take their steps together. It follows the secant while
//! that helps, and otherwise scans outwards for a change of sign, which Chandrupatla's method then narrows down.

/// The width to which a root is narrowed, as a share of its size.
const TOLERANCE: f64 = 2e-13;
/// An output that steps across its target, as a rounded one does, counts as meeting it if it misses by no more than a
/// change of this share in the input would move it.
const NEAR: f64 = 1e-6;
/// Slopes are taken only from brackets at least this wide, relative to the input. A narrower one may span a step.
const WIDE: f64 = 1e-3;

const SECANT_TURNS: u8 = 64;
const EDGE_TURNS: u8 = 48;
const MOST_HOLES: u8 = 16;
/// The points of the scan on each side of the start.
const SCAN_POINTS: u8 = 36;

/// How a search ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RootOutcome {
    Root(f64),
    /// The output jumps across its target here, and meets it nowhere.
    Step(f64),
    /// It stayed on one side of its target, or was no number. Of the points tried, it came nearest here.
    NoCrossing(f64),
}

pub enum Next {
    Try(f64),
    End(RootOutcome),
}

#[derive(Clone, Copy)]
struct RootPoint {
    x: f64,
    /// The output less its target, or NaN if the output is no number.
    miss: f64,
}

impl RootPoint {
    fn is_valid(self) -> bool {
        !self.miss.is_nan()
    }

    fn is_opposite(self, other: Self) -> bool {
        self.is_valid() && other.is_valid() && (self.miss < 0.0) != (other.miss < 0.0)
    }

    /// The one that misses by less, and then the other.
    fn by_miss(self, other: Self) -> (Self, Self) {
        if self.miss.abs() < other.miss.abs() { (self, other) } else { (other, self) }
    }

    /// How far from here the line through both points meets the target.
    fn secant_step(self, other: Self) -> f64 {
        self.miss / (other.miss - self.miss) * (self.x - other.x)
    }
}

#[derive(Clone, Copy)]
struct Bracket {
    newest: RootPoint,
    opposite: RootPoint,
    /// The slope of the last bracket that was [`WIDE`].
    slope: f64,
    /// How many points inside it have given no number.
    holes: u8,
}

#[derive(Clone, Copy)]
enum Phase {
    Start,
    Secant {
        best: RootPoint,
        turns: u8,
    },
    Scan,
    /// Between a point that gives a number and one that does not. Roots often lie close to such an edge.
    Edge {
        good: RootPoint,
        bad: f64,
        turns: u8,
    },
    Bracket(Bracket),
}

pub struct RootSearch {
    start: f64,
    bounds: [f64; 2],
    /// The value that is being tried.
    x: f64,
    phase: Phase,
    /// The farthest points of the scan, below and above the start, and how many it has had.
    sides: [RootPoint; 2],
    scanned: u8,
    first_step: Option<f64>,
    nearest: RootPoint,
}

impl RootSearch {
    /// `start` lies within `bounds`, which may be infinite. It is the first value to try.
    pub fn new(start: f64, bounds: [f64; 2]) -> Self {
        let sides = [RootPoint { x: start, miss: f64::NAN }; 2];
        Self { start, bounds, x: start, phase: Phase::Start, sides, scanned: 0, first_step: None, nearest: sides[0] }
    }

    /// Takes the miss of the value last tried.
    pub fn next(&mut self, miss: f64) -> Next {
        let point = RootPoint { x: self.x, miss: if miss.is_finite() { miss } else { f64::NAN } };
        if point.is_valid() {
            self.nearest = if self.nearest.is_valid() { point.by_miss(self.nearest).0 } else { point };
        }
        let next = match self.phase {
            _ if miss == 0.0 => Next::End(RootOutcome::Root(point.x)),
            Phase::Start => self.begin(point),
            Phase::Secant { best, turns } => self.secant(best, point, turns),
            Phase::Scan => {
                let before = std::mem::replace(&mut self.sides[usize::from(point.x > self.start)], point);
                match (before.is_valid(), point.is_valid()) {
                    _ if point.is_opposite(before) => self.bracket(point, before),
                    (true, false) => self.edge(before, point.x, 0),
                    (false, true) => self.edge(point, before.x, 0),
                    _ => self.scan(),
                }
            }
            Phase::Edge { good, .. } if point.is_opposite(good) => self.bracket(point, good),
            Phase::Edge { bad, turns, .. } if point.is_valid() => self.edge(point, bad, turns + 1),
            Phase::Edge { good, turns, .. } => self.edge(good, point.x, turns + 1),
            Phase::Bracket(bracket) => self.narrow(bracket, point),
        };
        if let Next::Try(x) = next {
            self.x = x;
        }
        next
    }

    /// The scale of the input.
    fn unit(&self) -> f64 {
        if self.start == 0.0 { 1.0 } else { self.start.abs() }.min(self.bounds[1] - self.bounds[0])
    }

    /// The magnitude to which tolerances near `x` are relative.
    fn size(&self, x: f64) -> f64 {
        x.abs().max(self.unit() * 1e-6)
    }

    fn begin(&mut self, point: RootPoint) -> Next {
        (self.sides, self.phase) = ([point; 2], Phase::Secant { best: point, turns: 0 });
        let step = self.unit() / 100.0;
        match point.x + step {
            _ if !point.is_valid() || step == 0.0 => self.scan(),
            above if above <= self.bounds[1] => Next::Try(above),
            _ => Next::Try(point.x - step),
        }
    }

    fn secant(&mut self, best: RootPoint, point: RootPoint, turns: u8) -> Next {
        if point.is_opposite(best) {
            return self.bracket(point, best);
        } else if !point.is_valid() {
            return self.edge(best, point.x, 0);
        }
        let has_helped = turns == 0 || point.miss.abs() < best.miss.abs();
        let (best, other) = point.by_miss(best);
        let (step, apart) = (best.secant_step(other), (best.x - other.x).abs());
        if self.has_converged(best, other) {
            return Next::End(RootOutcome::Root(best.x));
        }
        let longest = 1000.0 * self.unit().max(best.x.abs());
        let x = (best.x + step.clamp(-longest, longest)).clamp(self.bounds[0], self.bounds[1]);
        if has_helped && turns < SECANT_TURNS && step.is_finite() && x.is_finite() && x != best.x {
            self.phase = Phase::Secant { best, turns: turns + 1 };
            return Next::Try(x);
        }
        // An output that only touches its target has no change of sign. One that merely tends to it takes ever longer steps.
        let touches =
            best.miss.abs() <= 1e-12 * self.sides[0].miss.abs() && apart <= 1e-4 * (best.x - self.start).abs();
        if touches { Next::End(RootOutcome::Root(best.x)) } else { self.scan() }
    }

    /// Whether two close points on one side of the target put the root within the tolerance of the better one.
    fn has_converged(&self, best: RootPoint, other: RootPoint) -> bool {
        let size = self.size(best.x);
        (best.x - other.x).abs() <= 1e-4 * size && best.secant_step(other).abs() <= TOLERANCE * size
    }

    /// Tries the next point below or above the start: evenly spaced up to a bound, and ever farther apart without one.
    fn scan(&mut self) -> Next {
        self.phase = Phase::Scan;
        while self.scanned < 2 * SCAN_POINTS {
            let (side, level) = (usize::from(self.scanned.is_multiple_of(2)), i32::from(self.scanned / 2));
            self.scanned += 1;
            let (bound, share) = (self.bounds[side], f64::from(level + 1) / f64::from(SCAN_POINTS));
            let distance = self.unit() / 50.0 * 1.6_f64.powi(level.min(16)) * 4_f64.powi((level - 16).max(0));
            let x = if bound.is_finite() {
                self.start * (1.0 - share) + bound * share
            } else {
                self.start + distance.copysign(bound)
            };
            if x.is_finite() && bound != self.start && x != self.sides[side].x {
                return Next::Try(x);
            }
        }
        Next::End(self.first_step.map_or(RootOutcome::NoCrossing(self.nearest.x), RootOutcome::Step))
    }

    fn edge(&mut self, good: RootPoint, bad: f64, turns: u8) -> Next {
        self.phase = Phase::Edge { good, bad, turns };
        if turns < EDGE_TURNS { Next::Try(good.x.midpoint(bad)) } else { self.scan() }
    }

    fn bracket(&mut self, newest: RootPoint, opposite: RootPoint) -> Next {
        let slope = ((newest.miss - opposite.miss) / (newest.x - opposite.x)).abs();
        self.try_within(Bracket { newest, opposite, slope, holes: 0 }, newest.miss / (newest.miss - opposite.miss))
    }

    fn narrow(&mut self, Bracket { newest, opposite, mut slope, holes }: Bracket, point: RootPoint) -> Next {
        if !point.is_valid() {
            // Multiples of the golden ratio spread evenly over the bracket.
            let share = (f64::from(holes + 1) * 0.618_033_988_749_895).fract();
            let bracket = Bracket { newest, opposite, slope, holes: holes + 1 };
            return if holes < MOST_HOLES { self.try_within(bracket, share) } else { self.scan() };
        }
        let (a, (b, c)) = (point, if point.is_opposite(opposite) { (opposite, newest) } else { (newest, opposite) });
        if a.miss.abs() < c.miss.abs() && self.has_converged(a, c) {
            return Next::End(RootOutcome::Root(a.x));
        }
        if (a.x - b.x).abs() >= WIDE * self.size(a.x) {
            slope = ((a.miss - b.miss) / (a.x - b.x)).abs();
        }
        // Inverse quadratic interpolation, where the three points make that a rising or falling curve.
        let (along, rise) = ((a.x - b.x) / (c.x - b.x), (a.miss - b.miss) / (c.miss - b.miss));
        let share = if rise * rise < along && (1.0 - rise) * (1.0 - rise) < 1.0 - along {
            a.miss / (b.miss - a.miss) * c.miss / (b.miss - c.miss)
                + (c.x - a.x) / (b.x - a.x) * a.miss / (c.miss - a.miss) * b.miss / (c.miss - b.miss)
        } else {
            0.5
        };
        self.try_within(Bracket { newest: a, opposite: b, slope, holes }, share)
    }

    /// Tries the point at this share of the way from the newest end, unless the bracket is as narrow as it need be.
    fn try_within(&mut self, bracket: Bracket, share: f64) -> Next {
        let (Bracket { newest, opposite, slope, .. }, best) = (bracket, bracket.newest.by_miss(bracket.opposite).0);
        let least = TOLERANCE * self.size(best.x) / (opposite.x - newest.x).abs();
        if least < 0.5 {
            self.phase = Phase::Bracket(bracket);
            // A step too short to count as a share of a wide bracket would never end.
            let (least, share) = (least.max(f64::EPSILON), if share.is_nan() { 0.5 } else { share });
            Next::Try(newest.x + (opposite.x - newest.x) * share.clamp(least, 1.0 - least))
        } else if best.miss.abs() <= NEAR * slope * self.size(best.x) {
            Next::End(RootOutcome::Root(best.x))
        } else {
            self.first_step.get_or_insert(best.x);
            self.scan()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FREE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

    fn search(miss: fn(f64) -> f64, start: f64, bounds: [f64; 2]) -> (RootOutcome, usize) {
        let (mut search, mut x) = (RootSearch::new(start, bounds), start);
        for tries in 1..5000 {
            assert!((bounds[0]..=bounds[1]).contains(&x));
            match search.next(miss(x)) {
                Next::Try(next) => x = next,
                Next::End(end) => return (end, tries),
            }
        }
        panic!("the search from {start} does not end");
    }

    #[test]
    fn finds_roots() {
        type Case = (fn(f64) -> f64, f64, [f64; 2], f64, usize);
        let cases: [Case; 12] = [
            (|x| 3.0 * x - 100.0, 50.0, FREE, 100.0 / 3.0, 5),
            (|x| x * x - 2.0, 1.0, FREE, 2_f64.sqrt(), 12),
            (|x| x * x - 2.0, -1.0, FREE, -(2_f64.sqrt()), 12),
            (|x| x * x - 2.0, 0.0, [-5.0, 0.0], -(2_f64.sqrt()), 30),
            (|x| x.exp() - 2.0, 100.0, FREE, 2_f64.ln(), 150),
            (|x| x.ln() + 9.0, 5.0, FREE, (-9_f64).exp(), 80),
            (|x| (x - 3.0).sqrt() - 2.0, 0.0, FREE, 7.0, 150),
            (|x| (x - 700.0).max(0.0) - 1.0, 1.0, FREE, 701.0, 100),
            (|x| 1.0 / (x - 2.0) + 0.25, 3.0, FREE, -2.0, 250),
            (
                |x| if (4.0..6.0).contains(&x) { f64::NAN } else { x.powi(3) - 300.0 },
                1.0,
                [0.0, 10.0],
                300_f64.cbrt(),
                40,
            ),
            (|x| x - 1e12, 0.0, FREE, 1e12, 12),
            (|x| x * 1e-9 - 1e-20, 1e-10, FREE, 1e-11, 6),
        ];
        for (index, (miss, start, bounds, root, most)) in cases.into_iter().enumerate() {
            let (end, tries) = search(miss, start, bounds);
            assert!(matches!(end, RootOutcome::Root(x) if (x / root - 1.0).abs() < 1e-12), "{index}: {end:?}");
            assert!(tries <= most, "{index}: {tries} tries");
        }
    }

    #[test]
    fn accepts_a_plateau_a_touch_and_rounding_to_cents() {
        assert!(matches!(search(|x| x.floor() - 7.0, 1.0, FREE).0, RootOutcome::Root(7.0..8.0)));
        assert!(matches!(search(|x| (x - 3.0) * (x - 3.0), 1.0, FREE).0, RootOutcome::Root(2.999_99..3.000_01)));
        assert!(matches!(
            search(|x| (x * 1e7).round() / 100.0 - 123_456.785, 5.0, FREE).0,
            RootOutcome::Root(1.234_567..1.234_568)
        ));
    }

    #[test]
    fn says_when_there_is_none() {
        for miss in [|x: f64| x * x + 1.0, |x: f64| 1.0 / (1.0 + x * x)] {
            assert!(matches!(search(miss, 2.0, FREE).0, RootOutcome::NoCrossing(x) if miss(x) < miss(2.0) / 4.0));
        }
        for miss in [|_| 1.0, |_| f64::NAN] {
            assert_eq!(search(miss, 2.0, FREE).0, RootOutcome::NoCrossing(2.0));
        }
        assert_eq!(search(|x| x - 20.0, 2.0, [0.0, 10.0]).0, RootOutcome::NoCrossing(10.0));
        assert_eq!(search(|x| x - 20.0, 2.0, [2.0, 2.0]).0, RootOutcome::NoCrossing(2.0));
        assert!(matches!(
            search(|x| if x > 5.0 { 5.0 } else { -5.0 }, 1.0, FREE).0,
            RootOutcome::Step(4.999_999..5.000_001)
        ));
        assert!(matches!(search(|x| 1.0 / (x - 2.1), 3.0, FREE).0, RootOutcome::Step(2.099_999..2.100_001)));
    }
}
