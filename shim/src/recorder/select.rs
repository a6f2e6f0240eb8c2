//! Selection: counts every launch, and decides which are captured.
//!
//! Each thread remembers the kernels and shapes that it has launched, and counts them in tallies of
//! its own. From its second launch of one on, its only shared write is the one that takes an index.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use krec_capture::Shape;
use krec_capture::store::Hash;
use krec_settings::trail::Event;
use krec_settings::{Numbers, Settings};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::backend::Launch;
use super::backoff::Backoff;
use super::region::Region;
use crate::lifecycle::leave_trail;

pub struct Selector {
    settings: Settings,
    pub region: Region,
    launches: Counter,
    captures: AtomicU64,
    /// Rises when handles may have changed their meaning.
    epoch: AtomicU64,
    known: Mutex<Known>,
}

/// A counter with a pair of cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicU64);

#[derive(Default)]
struct Known {
    names: HashSet<Arc<str>>,
    /// The kernels that the filters let through. A kernel is its image and its name.
    kernels: HashMap<(Option<Hash>, Arc<str>), Arc<Kernel>>,
}

struct Kernel {
    name: Arc<str>,
    to_skip: AtomicU64,
    kept: Arc<AtomicU64>,
    sites: Mutex<HashMap<Shape, Arc<Site>>>,
}

/// A kernel in one launch shape.
pub struct Site {
    pub kernel: Arc<str>,
    pub shape: Shape,
    /// The failures to watch it.
    pub(super) failures: Backoff,
    /// How many of its launches have been captured, or given up on; with `KREC_LAST`, only the latter.
    tried: AtomicU64,
    /// How many captures there are of its kernel, in all shapes.
    kept: Arc<AtomicU64>,
    /// The launches of threads that have let go of their tally, and the tallies of the others.
    tallies: Mutex<(u64, Vec<Arc<Counter>>)>,
}

impl Site {
    pub fn is_of_same_kernel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kept, &other.kept)
    }

    pub fn occurrences(&self) -> u64 {
        let (settled, tallies) = &*self.tallies.lock();
        settled + tallies.iter().map(|tally| tally.0.load(Relaxed)).sum::<u64>()
    }

    fn new_tally(&self) -> Arc<Counter> {
        let (settled, tallies) = &mut *self.tallies.lock();
        let abandoned = tallies.extract_if(.., |tally| Arc::get_mut(tally).is_some());
        *settled += abandoned.map(|tally| tally.0.load(Relaxed)).sum::<u64>();
        tallies.push(Arc::default());
        tallies[tallies.len() - 1].clone()
    }
}

pub enum Decision {
    Pass,
    Capture(Selected),
}

#[derive(Clone)]
pub struct Selected {
    pub site: Arc<Site>,
    pub launch_index: u64,
    /// Which of its site's launches it is, from 1.
    pub occurrence: u64,
}

/// What one thread remembers. A handle maps to `None` when the filters leave its kernel out.
#[derive(Default)]
struct Memo {
    epoch: u64,
    handles: FxHashMap<usize, Option<KernelMemo>>,
}

struct KernelMemo {
    kernel: Arc<Kernel>,
    shapes: FxHashMap<Shape, (Arc<Site>, Arc<Counter>)>,
}

thread_local! {
    static MEMO: RefCell<Memo> = RefCell::default();
}

impl Selector {
    pub fn new(settings: Settings) -> Self {
        let (launches, captures, epoch, known) = Default::default();
        Self {
            region: Region::new(settings.start.clone()),
            settings,
            launches,
            captures,
            epoch,
            known,
        }
    }

    pub fn launches(&self) -> u64 {
        self.launches.0.load(Relaxed)
    }

    pub fn forget_handles(&self) {
        self.epoch.fetch_add(1, Release);
    }

    /// Decides on `launch`, and counts it if `make`, which makes it, says that it ran.
    pub fn count(&self, launch: &impl Launch, make: impl FnOnce(Decision) -> bool) {
        self.count_as(self.take_index(), launch, make);
    }

    /// Numbers a launch whose shape will not be known until it runs.
    pub fn take_index(&self) -> u64 {
        self.launches.0.fetch_add(1, Relaxed)
    }

    /// As [`count`](Self::count), for a launch that has its number.
    pub fn count_as(
        &self,
        launch_index: u64,
        launch: &impl Launch,
        make: impl FnOnce(Decision) -> bool,
    ) {
        self.with_memo(|memo| {
            let handle = launch.handle();
            let kernel = memo.handles.entry(handle).or_insert_with(|| self.meet(launch));
            let ran = match kernel.as_mut().filter(|_| self.is_on_selected_device(launch)) {
                Some(kernel) => self.count_selected(kernel, launch.shape(), launch_index, make),
                None => make(Decision::Pass),
            };
            if !ran {
                // The handle may be one that is not valid yet. The index is given back, unless
                // another thread has taken the next.
                memo.handles.remove(&handle);
                let _ = self.launches.0.compare_exchange(
                    launch_index + 1,
                    launch_index,
                    Relaxed,
                    Relaxed,
                );
            }
        });
    }

    /// The kernel's name, if the filters let it through.
    pub fn name_if_selected(&self, launch: &impl Launch) -> Option<Arc<str>> {
        self.with_memo(|memo| {
            let kernel = memo.handles.entry(launch.handle()).or_insert_with(|| self.meet(launch));
            kernel.as_ref().map(|memo| memo.kernel.name.clone())
        })
    }

    /// Whether the filters let `launch` through, whatever its shape.
    pub fn admits(&self, launch: &impl Launch) -> bool {
        self.is_on_selected_device(launch) && self.name_if_selected(launch).is_some()
    }

    /// Whether `launch` could be selected now or later. Once it could not, it never can.
    pub fn may_select(&self, launch: &impl Launch) -> bool {
        let indices = self.settings.launch.as_ref();
        indices.is_none_or(|indices| self.launches() <= *indices.end())
            && self.is_on_selected_device(launch)
            && self.with_memo(|memo| {
                let kernel =
                    memo.handles.entry(launch.handle()).or_insert_with(|| self.meet(launch));
                kernel.as_mut().is_some_and(|kernel| self.has_room(&kernel.at(launch.shape()).1.0))
            })
    }

    /// Whether the limits leave room for another capture of `site`.
    pub fn has_room(&self, site: &Site) -> bool {
        let Settings { max, launch, last, count, .. } = &self.settings;
        let tries = if last.is_some() { 1 } else { *count };
        (max.is_none_or(|max| self.captures.load(Relaxed) < max) || self.is_full(site))
            && (launch.is_some() || site.tried.load(Relaxed) < tries)
    }

    /// Whether another capture of `site` takes the place of its kernel's oldest.
    pub fn is_full(&self, site: &Site) -> bool {
        self.settings.last.is_some_and(|last| site.kept.load(Relaxed) >= last)
    }

    /// Uses up one of the site's captures. One that failed is not tried again: it could cost a
    /// timeout at every launch.
    pub fn spend(&self, site: &Site, captured: bool) {
        let is_added = captured && !self.is_full(site);
        site.tried.fetch_add((!captured || self.settings.last.is_none()).into(), Relaxed);
        site.kept.fetch_add(is_added.into(), Relaxed);
        self.captures.fetch_add(is_added.into(), Relaxed);
    }

    fn count_selected(
        &self,
        memo: &mut KernelMemo,
        shape: Shape,
        launch_index: u64,
        make: impl FnOnce(Decision) -> bool,
    ) -> bool {
        let (kernel, (site, tally)) = memo.at(shape);
        let skip = || kernel.to_skip.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        let (due, skipped) = match &self.settings.launch {
            _ if !self.has_room(site) && kernel.to_skip.load(Relaxed) == 0 => (false, false),
            Some(indices) => (indices.contains(&launch_index) && self.region.is_open(), false),
            None if !self.region.is_open() => (false, false),
            None => skip().map_or((true, false), |_| (false, true)),
        };
        let ran = make(match due && self.has_room(site) {
            true => Decision::Capture(Selected {
                site: site.clone(),
                launch_index,
                occurrence: site.occurrences() + 1,
            }),
            false => Decision::Pass,
        });
        if ran {
            tally.0.store(tally.0.load(Relaxed) + 1, Relaxed);
        } else if skipped {
            kernel.to_skip.fetch_add(1, Relaxed);
        }
        ran
    }

    fn is_on_selected_device(&self, launch: &impl Launch) -> bool {
        let devices = &self.settings.device;
        *devices == Numbers::All
            || launch.ordinal().is_some_and(|ordinal| devices.contains(ordinal))
    }

    fn with_memo<T>(&self, work: impl FnOnce(&mut Memo) -> T) -> T {
        // The main thread's locals are gone by the time that static destructors launch kernels.
        if MEMO.try_with(|_| ()).is_err() {
            return work(&mut Memo::default());
        }
        MEMO.with_borrow_mut(|memo| {
            let epoch = self.epoch.load(Acquire);
            if memo.epoch != epoch {
                *memo = Memo { epoch, ..Memo::default() };
            }
            work(memo)
        })
    }

    /// Works out which kernel a handle that is new to this thread stands for.
    fn meet(&self, launch: &impl Launch) -> Option<KernelMemo> {
        let (name, image) = launch.identify();
        if self.known.lock().names.insert(name.clone()) {
            log::debug!("first launch of {}", krec_capture::demangle(&name));
            leave_trail(&Event::Kernel(name.to_string()));
        }
        if !self.settings.selects(&name) {
            return None;
        }
        let key = (image.and_then(|image| image.identity()), name.clone());
        let to_skip = self.settings.skip.into();
        let new =
            || Arc::new(Kernel { name, to_skip, kept: Arc::default(), sites: Mutex::default() });
        let kernel = self.known.lock().kernels.entry(key).or_insert_with(new).clone();
        Some(KernelMemo { kernel, shapes: FxHashMap::default() })
    }
}

impl KernelMemo {
    /// The kernel, with its site and this thread's tally for `shape`.
    fn at(&mut self, shape: Shape) -> (&Kernel, &(Arc<Site>, Arc<Counter>)) {
        let entry = self.shapes.entry(shape).or_insert_with(|| {
            let site = self.kernel.site(shape);
            let tally = site.new_tally();
            (site, tally)
        });
        (&self.kernel, entry)
    }
}

impl Kernel {
    fn site(&self, shape: Shape) -> Arc<Site> {
        let (failures, tried, tallies) = Default::default();
        let new = || {
            Arc::new(Site {
                kernel: self.name.clone(),
                shape,
                failures,
                tried,
                kept: self.kept.clone(),
                tallies,
            })
        };
        self.sites.lock().entry(shape).or_insert_with(new).clone()
    }
}
