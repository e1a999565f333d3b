use std::collections::HashSet;
use std::sync::Arc;

use skep_run::Request;

use super::Store;
use crate::format::{encode, v2};
use crate::outcome::Outcome;
use crate::record::{Record, Submission};

/// Stores a job whose input is `data`. If it has finished, that is its output too.
fn add(store: &Store, number: usize, owner: &str, data: Vec<u8>, finished: Option<u64>) {
    let request = Request { owner: owner.into(), stdin: data.clone(), ..Request::default() };
    let submission =
        Arc::new(Submission { request: request.into(), judge0: None, is_transient: false });
    let encoded = encode(&v2::Submission::from(&*submission));
    let record = Record { finished, ..Record::new(number.to_string(), submission, encoded.len()) };
    store.insert(&[(record.clone(), encoded)], None).unwrap();
    if finished.is_some() {
        let outcome = Outcome { streams: [data, Vec::new()], ..Outcome::cancelled() };
        store.finish(&record, &outcome).unwrap();
    }
}

#[test]
fn a_full_store_loses_only_the_oldest_results_of_its_largest_owner() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    for (number, owner) in ["small"; 10].into_iter().chain(["large"; 90]).enumerate() {
        // The oldest job of the largest owner is still running.
        add(&store, number, owner, vec![0; 50_000], (number != 10).then_some(1));
    }
    store.expire(0, 8_000_000).unwrap();
    assert!((7_000_000..=8_000_000).contains(&store.size().unwrap()));
    let has = |owner, id| store.get(owner, id).unwrap().is_some();
    assert!(has("small", "0") && has("large", "10") && !has("large", "11") && has("large", "99"));
}

/// So many jobs go, and in such disorder, that SQLite moves the others about its pages.
#[test]
fn exactly_the_jobs_that_are_kept_are_in_the_files() {
    const JOBS: usize = 3000;
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let mut seed = 1_u64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    let mut kept = Vec::new();
    for number in 0..JOBS {
        let data = format!("<<{number:04}>>").repeat([3, 20, 60, 150, 700][random(5)]);
        let finished = (number + 200 + random(600)) as u64;
        add(&store, number, "owner", data.into(), Some(finished));
        kept.push((number, finished));
        if number % 100 == 99 {
            store.expire(number as u64, u64::MAX).unwrap();
            kept.retain(|&(_, finished)| finished >= number as u64);
            let (unwanted, _) = kept.swap_remove(random(kept.len()));
            assert!(store.delete(&unwanted.to_string()).unwrap());
        }
    }
    let files = std::fs::read_dir(folder.path()).unwrap();
    let bytes: Vec<u8> =
        files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let marks = bytes.windows(8).filter(|mark| mark.starts_with(b"<<") && mark.ends_with(b">>"));
    let found: HashSet<usize> =
        marks.filter_map(|mark| str::from_utf8(&mark[2..6]).ok()?.parse().ok()).collect();
    assert_eq!(found, kept.into_iter().map(|(number, _)| number).collect());
}
