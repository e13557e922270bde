//! A program's console, of which the start and the end are kept.

#[derive(Clone)]
pub(super) struct Logs {
    text: String,
    /// The bytes that have gone from the middle of `text`.
    dropped: usize,
    kept_at_each_end: usize,
}

impl Logs {
    pub fn new(output_characters: usize) -> Self {
        Self { text: String::new(), dropped: 0, kept_at_each_end: 2 * output_characters }
    }

    pub fn add(&mut self, entry: &str) {
        self.text.extend([entry, "\n"]);
        if self.text.len() > 3 * self.kept_at_each_end {
            let start = self.text.ceil_char_boundary(self.kept_at_each_end);
            let end = self.text.floor_char_boundary(self.text.len() - self.kept_at_each_end);
            self.text.drain(start..end);
            self.dropped += end - start;
        }
    }

    /// At most about `characters` long, which is at most the output limit.
    pub fn render(&self, characters: usize) -> String {
        let text = self.text.strip_suffix('\n').unwrap_or_default();
        if self.text.is_empty() {
            return String::new();
        }
        if self.dropped == 0 && text.chars().count() <= characters {
            return format!("Logs:\n{text}");
        }
        let offsets = || text.char_indices().map(|(offset, _)| offset);
        let start = offsets().nth(characters / 2).unwrap_or(0);
        let end = offsets().nth_back(characters / 2).unwrap_or(0).max(start);
        // At line ends, where there are any.
        let start = text[..start].rfind('\n').unwrap_or(start);
        let end = text[end..].find('\n').map_or(end, |offset| end + offset + 1);
        let missing = self.dropped + end - start;
        format!("Logs:\n{}\n… {missing} bytes of logs left out …\n{}", &text[..start], &text[end..])
    }
}

#[cfg(test)]
mod tests {
    use super::Logs;

    #[test]
    fn keeps_both_ends_and_counts_the_rest() {
        let mut logs = Logs::new(200);
        let all: String = (0..5000).map(|line| format!("línea {line}\n")).collect();
        all.lines().for_each(|line| logs.add(line));
        let rendered = logs.render(100);
        let (start, rest) = rendered.strip_prefix("Logs:\n").unwrap().split_once("\n… ").unwrap();
        let (missing, end) = rest.split_once(" bytes of logs left out …\n").unwrap();
        assert!(all.starts_with(start) && all.trim_end().ends_with(end));
        assert_eq!(start.len() + missing.parse::<usize>().unwrap() + end.len() + 1, all.len());
    }
}
