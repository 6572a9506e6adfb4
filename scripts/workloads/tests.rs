//! Unit tests of the usual kind: collections, text, closures and a panic.

use std::collections::{BTreeMap, BinaryHeap, HashMap};

fn numbers(count: usize) -> Vec<u64> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(1), next).map(|state| state >> 44).take(count).collect()
}

#[test]
fn a_heap_and_a_sort_agree() {
    let mut sorted = numbers(40_000);
    let heap: BinaryHeap<u64> = sorted.iter().copied().collect();
    sorted.sort_by(|one, other| one.cmp(other));
    assert_eq!(heap.into_sorted_vec(), sorted);
}

#[test]
fn two_maps_count_alike() {
    let mut hashed: HashMap<String, u32> = HashMap::new();
    let mut ordered: BTreeMap<String, u32> = BTreeMap::new();
    for word in numbers(20_000).iter().map(|number| format!("{:x}", number % 5000)) {
        *hashed.entry(word.clone()).or_default() += 1;
        *ordered.entry(word).or_default() += 1;
    }
    assert!(ordered.iter().all(|(word, count)| hashed[word] == *count));
}

#[test]
fn floats_survive_printing() {
    for value in numbers(20_000).iter().map(|&number| number as f64 / 7.0) {
        assert_eq!(value.to_string().parse(), Ok(value));
    }
}

#[test]
#[should_panic(expected = "out of bounds")]
fn an_index_is_checked() {
    let _ = numbers(3)[3];
}
