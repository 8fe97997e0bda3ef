//! Fleet's version, as the tag of one of its images gives it.

pub(super) type Version = (u32, u32, u32);

/// The version in an image's tag. Rancher's own builds put theirs first, as in `106.1.0+up0.12.3`.
pub(super) fn version_of(image: &str) -> Option<Version> {
    let tag = image.split('@').next()?.rsplit_once(':')?.1;
    let mut numbers = tag.rsplit("up").next()?.trim_start_matches('v').split(['.', '-']).map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_the_tag_alone() {
        for (image, expected) in [
            ("rancher/fleet:v0.12.4", Some((0, 12, 4))),
            ("registry.example.com:5000/fleet:v0.16.1-rc.1@sha256:00", Some((0, 16, 1))),
            ("fleet:106.1.0_up0.12.3", Some((0, 12, 3))),
            ("fleet:v0.15", Some((0, 15, 0))),
            ("registry.example.com:5000/fleet", None),
            ("fleet:latest", None),
        ] {
            assert_eq!(version_of(image), expected, "{image}");
        }
    }
}
