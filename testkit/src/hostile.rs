//! Input that is meant to break a parser. It is the same on every run.

use std::sync::mpsc::{RecvTimeoutError, channel};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::PATIENCE;

const SEED: u64 = 3099;
/// Mutants with several changes, for each sample.
const COMPOUND_MUTANTS: usize = 100;
/// Stands for nesting that a `Value` could not hold.
const ABYSS: &str = "the abyss";

/// Fails, instead of hanging, if `work` does not end.
#[track_caller]
pub fn must_end<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, outcome) = channel();
    std::thread::spawn(move || done.send(work()));
    match outcome.recv_timeout(PATIENCE) {
        Ok(value) => value,
        Err(RecvTimeoutError::Timeout) => panic!("{what:?} did not end"),
        Err(RecvTimeoutError::Disconnected) => panic!("{what:?} panicked"),
    }
}

/// The files in `captures/<folder>`, by name.
pub fn captures(folder: &str) -> Vec<String> {
    let files = std::fs::read_dir(format!("{}/captures/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

pub fn json_captures(folder: &str) -> Vec<Value> {
    captures(folder).iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

/// Every type, the ends of integers and of dates in each unit, and text that is hard to cut.
fn odd_values() -> Vec<Value> {
    let nested = (0..40).fold(json!("x"), |inner, _| json!({ "text": [inner] }));
    let numbers = [0, -1, i64::MIN, i64::MAX, 253_402_207_200, 253_402_207_200_999, -377_705_023_201];
    let dates = ["9999-12-30T22:00:00Z", "-009999-01-02T01:59:59Z", "253402207200.999999", "1.é"];
    let texts = ["", "\0", "é🚀\u{202e}<|>&`/:", ABYSS, &"é".repeat(5000)];
    let mut values = vec![json!(null), json!(true), json!([]), json!([null]), json!({}), json!(1e308), nested];
    values.extend(numbers.iter().flat_map(|number| [json!(number), json!(number.to_string())]));
    values.extend(dates.iter().chain(&texts).map(|text| json!(text)));
    values
}

/// A JSON pointer to each part of `value`, itself included.
fn places(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, item)| (key.replace('~', "~0").replace('/', "~1"), item)).collect()
        }
        _ => Vec::new(),
    };
    let below = |(key, child): (String, _)| places(child).into_iter().map(move |place| format!("/{key}{place}"));
    children.into_iter().flat_map(below).chain([String::new()]).collect()
}

pub struct Mutator {
    random: Rng,
    odd: Vec<Value>,
    abyss: String,
}

impl Default for Mutator {
    fn default() -> Self {
        Self { random: Rng::with_seed(SEED), odd: odd_values(), abyss: "[".repeat(20_000) + &"]".repeat(20_000) }
    }
}

impl Mutator {
    fn write(&self, value: &Value) -> String {
        value.to_string().replace(&format!("{ABYSS:?}"), &self.abyss)
    }

    /// `sample` with up to `changes` parts replaced, removed or shortened.
    pub fn mutate(&mut self, sample: &Value, changes: usize) -> String {
        let mut mutant = sample.clone();
        for _ in 0..self.random.usize(..=changes) {
            let place = self.random.choice(places(&mutant)).unwrap();
            match (mutant.pointer_mut(&place).unwrap(), self.random.bool()) {
                (Value::Object(fields), true) => fields.retain(|_, _| self.random.u8(..4) > 0),
                (Value::Array(items), true) => items.extend(items.clone()),
                (Value::String(text), true) => {
                    text.truncate(text.floor_char_boundary(self.random.usize(..=text.len())))
                }
                (part, _) => *part = self.random.choice(&self.odd).unwrap().clone(),
            }
        }
        self.write(&mutant)
    }
}

/// Gives `parse` each sample with every odd value in every place, and with several changes at once.
/// It returns what it understood, as text, which must not be much longer than its input.
#[track_caller]
pub fn fuzz(samples: &[Value], parse: impl Fn(&str) -> Option<String>) {
    let (mut mutator, mut understood, mut refused) = (Mutator::default(), 0, 0);
    let mut check = |mutant: String| match parse(&mutant) {
        Some(output) => {
            assert!(output.len() <= mutant.len() * 4 + 2000, "{mutant} became {output}");
            understood += 1;
        }
        None => refused += 1,
    };
    for sample in samples {
        for place in places(sample) {
            let mut mutant = sample.clone();
            for odd in &mutator.odd {
                *mutant.pointer_mut(&place).unwrap() = odd.clone();
                check(mutator.write(&mutant));
            }
        }
        (0..COMPOUND_MUTANTS).for_each(|_| check(mutator.mutate(sample, 4)));
    }
    assert!(understood > 100 && refused > 100, "the parser was hardly reached: {understood} and {refused}");
}

/// Texts of about `bytes` each: every construct nested, repeated or left open, and then all mixed.
pub fn markdown(bytes: usize) -> Vec<String> {
    let nested = [
        (">", ""),
        ("- ", ""),
        ("> 1. ", ""),
        ("*", "*"),
        ("__", "__"),
        ("**a *b ", " c* d**"),
        ("~~a ", " b~~"),
        ("[", "](https://example.com)"),
        ("![", "](u)"),
        ("<a ", ">"),
        ("`", ""),
        ("\\", ""),
        ("\u{301}", "🇩"),
        ("`https://example.com` ", ""),
        ("[a]: https://example.com\n", "[a] "),
        ("*a* ", "&amp;"),
    ];
    let nest = |(open, close): (&str, &str)| {
        let depth = bytes / (open.len() + close.len());
        format!("{}x{}", open.repeat(depth), close.repeat(depth))
    };
    let columns = bytes / 100;
    let table = [format!("|{}", "w".repeat(40)), "|-".to_owned()].map(|cell| cell.repeat(columns) + "\n").concat();
    let pieces: Vec<&str> = nested.iter().flat_map(|(open, close)| [*open, *close]).collect();
    let pieces = [&pieces[..], &["\n", "\n\n", "\n```\n", "|", " ", "word", "👩‍🔬", "# ", "<!here>"]].concat();
    let mut random = Rng::with_seed(SEED);
    let mixed: String = (0..bytes / 5).map(|_| *random.choice(&pieces).unwrap()).collect();
    nested.into_iter().map(nest).chain([table + &"|a\n".repeat(bytes / 6), mixed]).collect()
}
