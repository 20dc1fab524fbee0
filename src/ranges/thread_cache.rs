//! A per-thread cache of the shared indexes, so that a query writes to no memory that threads share.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::MutexGuard;

use super::arrays::ArrayIndexes;
use super::keys::key_of;
use super::named_areas::NamedAreas;
use super::plan::{IndexPlan, PlaceSpan};
use super::scan_cost::ScanCosts;
use super::store::{BuiltIndex, IndexStore, IndexedSegment};
use super::tally::Tallies;
use super::{OrError, SHORT};
use crate::rules::lookup::same;
use crate::workbook::Book;
use crate::workbook::address::Area;
use crate::workbook::value::{Packed, TextId, ValueRef};

const CLASSES: usize = 1 << 12;

/// Aligned so that no two caches share a cache line.
#[derive(Default)]
#[repr(align(128))]
pub struct ThreadCache {
    /// Each slice is this thread's own copy, so cloning its `Arc` contends with no other thread.
    known: HashMap<IndexPlan, Arc<[IndexedSegment]>>,
    /// See [`IndexStore::evictions`].
    evictions: u64,
    hasher: RandomState,
    pub scan_costs: ScanCosts,
    /// Part of the hash of a text, and its class. Asking the workbook takes a lock.
    classes: Vec<(u32, u32)>,
    pub tallies: Tallies,
    pub arrays: ArrayIndexes,
    pub named_areas: NamedAreas,
}

impl ThreadCache {
    pub fn forget(&mut self, area: Area, dropped: &[IndexPlan]) {
        for plan in dropped {
            self.known.remove(plan);
        }
        self.tallies.forget(area);
    }
}

/// One thread's access to the indexes, for the length of one query.
pub struct Reader<'a> {
    pub book: &'a Book,
    store: &'a IndexStore,
    pub cache: MutexGuard<'a, ThreadCache>,
    /// How many cells have been read one by one.
    pub work: u64,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(book: &'a Book, store: &'a IndexStore, mut cache: MutexGuard<'a, ThreadCache>) -> Self {
        let evictions = store.evictions();
        if cache.evictions != evictions {
            cache.evictions = evictions;
            cache.known.clear();
        }
        Self { book, store, cache, work: 0 }
    }

    #[inline]
    pub fn segments(&self, plan: &IndexPlan) -> Option<Arc<[IndexedSegment]>> {
        self.cache.known.get(plan).cloned()
    }

    /// Calls `visit` on the pieces of `span` in order, or from the end, until it returns a value. A piece either has an
    /// index or is a gap. The [`work`](Self::work) done on a gap counts towards building its index.
    #[inline]
    pub fn walk<T>(
        &mut self,
        plan: &IndexPlan,
        mut span: PlaceSpan,
        from_end: bool,
        mut visit: impl FnMut(&mut Self, Option<&BuiltIndex>, PlaceSpan) -> OrError<Option<T>>,
    ) -> OrError<Option<T>> {
        let segments = self.segments(plan);
        let segments = segments.as_deref().unwrap_or_default();
        let (mut found, mut costliest) = (None, (0, 0..0));
        while found.is_none() && !span.is_empty() {
            let (index, piece) = next_piece(segments, &span, from_end);
            span = if from_end { span.start..piece.start } else { piece.end..span.end };
            let before = self.work;
            found = visit(self, index, piece.clone())?;
            if index.is_none() && self.work - before > costliest.0 {
                costliest = (self.work - before, piece);
            }
        }
        if costliest.0 >= SHORT as u64 {
            self.charge(plan, &costliest.1, costliest.0);
        }
        Ok(found)
    }

    /// Adds `work` cells to the cost of scanning `gap`. Each time that cost doubles, an index is considered.
    pub fn charge(&mut self, plan: &IndexPlan, gap: &PlaceSpan, work: u64) {
        let ThreadCache { hasher, scan_costs, .. } = &mut *self.cache;
        let hash = hasher.hash_one(plan);
        let Some(before) = scan_costs.add(hash, work) else { return };
        let mut cost = before;
        cost.add(work);
        if cost.has_doubled_since(before) && self.grow(plan, gap, cost.affords(plan.kind.price())) {
            self.cache.scan_costs.reset(hash);
        }
    }

    /// See [`IndexStore::grow`]. True if this thread's segments for `plan` were updated.
    pub fn grow(&mut self, plan: &IndexPlan, gap: &PlaceSpan, affordable: usize) -> bool {
        let known = self.segments(plan).unwrap_or_default();
        let grown = self.store.grow(self.book, plan, &known, gap, affordable);
        grown.map(|segments| self.cache.known.insert(plan.clone(), segments.into())).is_some()
    }

    /// The key of the cells that equal `value`. Call this only after getting the index: a text that is not interned yet
    /// gets a key that matches nothing, which is right only for indexes that are already built.
    #[inline]
    pub fn key(&mut self, value: ValueRef) -> u64 {
        key_of(match value {
            ValueRef::Number(number) => number.into(),
            ValueRef::Text(text) => self.class(text).map_or(Packed::PENDING, |class| TextId::of_class(class).into()),
            ValueRef::Bool(truth) => truth.into(),
            ValueRef::Error(error) => error.into(),
            ValueRef::Blank => Packed::BLANK,
        })
    }

    fn class(&mut self, text: &str) -> Option<u32> {
        let (texts, ThreadCache { hasher, classes, .. }) = (&self.book.texts, &mut *self.cache);
        let hash = hasher.hash_one(text);
        classes.resize(CLASSES, (0, 0));
        let (slot, fingerprint) = (&mut classes[hash as usize % CLASSES], (hash >> 32) as u32);
        let spelling = |class| ValueRef::Text(texts.any_spelling(TextId::of_class(class)));
        if slot.0 != fingerprint || !same(spelling(slot.1), ValueRef::Text(text)) {
            *slot = (fingerprint, texts.class_of(text)?);
        }
        Some(slot.1)
    }
}

/// The first or last piece of `span` that lies in one segment or between two.
#[inline]
fn next_piece<'a>(
    segments: &'a [IndexedSegment],
    span: &PlaceSpan,
    from_end: bool,
) -> (Option<&'a BuiltIndex>, PlaceSpan) {
    let place = if from_end { span.end - 1 } else { span.start };
    let (before, rest) = segments.split_at(segments.partition_point(|segment| segment.span.end <= place));
    let (index, start, end) = match rest.first() {
        Some(segment) if segment.span.start <= place => (Some(&segment.index), segment.span.start, segment.span.end),
        next => (None, before.last().map_or(0, |it| it.span.end), next.map_or(u32::MAX, |it| it.span.start)),
    };
    (index, span.start.max(start)..span.end.min(end))
}
