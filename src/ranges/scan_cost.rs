//! When to build an index: once doing without it has cost as much as building it would. A range that is searched once
//! thus gets none, and no range costs more than a few times what the best choice would have.

use foldhash::HashMap;

const MOST_PLANS: usize = 1 << 11;
/// Below this cost an index in the shared store does not repay the locks and the bookkeeping.
const LEAST_COST: u64 = 1 << 13;

/// How many cells have been read one by one for want of some index.
#[derive(Clone, Copy, Default)]
pub struct ScanCost(u64);

impl ScanCost {
    #[inline]
    pub fn add(&mut self, cells: u64) {
        self.0 = self.0.saturating_add(cells);
    }

    /// How many cells an index may cover by now, if indexing one takes as long as reading `price` of them.
    #[inline]
    pub fn affords(self, price: u64) -> usize {
        usize::try_from(self.0 / price).unwrap_or(usize::MAX)
    }

    /// Whether it has passed a power of two. Finding out how long a segment would be is a scan of its own, so the store
    /// is asked only then.
    #[inline]
    pub(super) fn has_doubled_since(self, before: Self) -> bool {
        self.0 >= LEAST_COST && self.0.leading_zeros() < before.0.leading_zeros()
    }
}

impl From<u64> for ScanCost {
    fn from(cells: u64) -> Self {
        Self(cells)
    }
}

/// The cost of scanning for each index that has been wanted, by the hash of its plan.
#[derive(Default)]
pub(super) struct ScanCosts(HashMap<u64, ScanCost>);

impl ScanCosts {
    /// Adds to the cost of `plan`, and gives what it was before. `None` if the plan is new.
    pub fn add(&mut self, plan: u64, cells: u64) -> Option<ScanCost> {
        if let Some(cost) = self.0.get_mut(&plan) {
            let before = *cost;
            cost.add(cells);
            return Some(before);
        }
        // The cheaper half goes, so that plans seen once, like those of sliding ranges, evict none that is seen often.
        if self.0.len() >= MOST_PLANS {
            let mut costs: Vec<u64> = self.0.values().map(|cost| cost.0).collect();
            let median = *costs.select_nth_unstable(MOST_PLANS / 2).1;
            self.0.retain(|_, cost| cost.0 > median);
        }
        self.0.insert(plan, cells.into());
        None
    }

    pub fn reset(&mut self, plan: u64) {
        self.0.insert(plan, ScanCost::default());
    }

    /// Raises the costs, so that the next use of each plan seen so far builds its index.
    #[cfg(test)]
    pub fn inflate(&mut self) {
        self.0.values_mut().filter(|cost| cost.0 > 0).for_each(|cost| *cost = ((1 << 20) - 1).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plans_that_take_turns_keep_their_costs_among_others_that_come_once() {
        let (mut costs, mut once) = (ScanCosts::default(), 1000..);
        for round in 0..100_u64 {
            for plan in 0..200 {
                assert_eq!(costs.add(plan, 100).map(|cost| cost.0), (round > 0).then_some(100 * round));
                assert!(costs.add(once.next().unwrap(), 100).is_none());
            }
        }
        assert!(costs.0.len() <= MOST_PLANS);
    }
}
