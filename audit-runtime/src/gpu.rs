//! NVIDIA GPUs, through their driver's library, which is loaded at run time if it is there.

#[cfg(feature = "gpu")]
fn devices() -> Result<Vec<nvml_wrapper::Device<'static>>, String> {
    use nvml_wrapper::Nvml;
    static NVML: std::sync::LazyLock<Result<Nvml, String>> =
        std::sync::LazyLock::new(|| Nvml::init().map_err(|error| format!("no NVIDIA driver was found ({error})")));
    let nvml = NVML.as_ref().map_err(Clone::clone)?;
    let devices: Vec<_> =
        (0..nvml.device_count().unwrap_or(0)).filter_map(|index| nvml.device_by_index(index).ok()).collect();
    if devices.is_empty() { Err("the NVIDIA driver sees no GPU".to_owned()) } else { Ok(devices) }
}

/// Each GPU's name, or why there is none.
pub(crate) fn names() -> Result<Vec<String>, String> {
    #[cfg(feature = "gpu")]
    return Ok(devices()?.iter().map(|device| device.name().unwrap_or_default()).collect());
    #[cfg(not(feature = "gpu"))]
    Err("the feature `gpu` is off".to_owned())
}

/// Each GPU's use in percent, and its used bytes, by all processes.
pub(crate) fn read() -> Vec<(u32, u64)> {
    #[cfg(feature = "gpu")]
    return devices()
        .iter()
        .flatten()
        .map(|device| {
            (
                device.utilization_rates().map_or(0, |rates| rates.gpu),
                device.memory_info().map_or(0, |memory| memory.used),
            )
        })
        .collect();
    #[cfg(not(feature = "gpu"))]
    Vec::new()
}
