//! Worker threads decode and transform images for a training loop. Which side holds the other up?
//!
//! ```text
//! CORESET_DEBUG=report cargo run --release --example data_loader                 # producer-bound
//! CORESET_DEBUG=report cargo run --release --example data_loader -- --workers 4  # consumer-bound
//! CORESET_DEBUG=report cargo run --release --example data_loader -- --blur 0 --latency 0
//! ```
//!
//! The images are made up and kept in memory as PNG files. `--latency` is the milliseconds that
//! fetching a batch of them waits, and a training step waits too, as it would for an accelerator.

use audited::{IteratorExt, audited, observe};
use image::{ImageFormat, Rgb, RgbImage, imageops};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Duration;

const BATCH: usize = 8;
const BATCHES: usize = 40;
const EPOCHS: usize = 3;
const STEP: Duration = Duration::from_millis(8);

fn option(name: &str, default: usize) -> usize {
    let value = std::env::args().skip_while(|word| word != name).nth(1);
    value.map_or(default, |value| value.parse().expect("an option's value is a whole number"))
}

fn png(seed: u32) -> Vec<u8> {
    let image =
        RgbImage::from_fn(96, 96, |x, y| Rgb([(x * y + seed) as u8, (x ^ y ^ seed) as u8, (x + seed / 256) as u8]));
    let mut file = std::io::Cursor::new(Vec::new());
    image.write_to(&mut file, ImageFormat::Png).expect("memory takes any image");
    file.into_inner()
}

#[audited(stage = "load", key = id, opaque(return))]
fn load(id: (usize, usize), files: &[Vec<u8>], latency: Duration) -> Vec<RgbImage> {
    thread::sleep(latency);
    let decode = |file: &Vec<u8>| image::load_from_memory(file).expect("we wrote it").into_rgb8();
    files[id.1 * BATCH..][..BATCH].iter().map(decode).collect()
}

/// Each epoch crops at another place.
#[audited(stage = "transform", key = id, opaque(return))]
fn transform(id: (usize, usize), images: Vec<RgbImage>, blur: usize) -> Vec<RgbImage> {
    let crop = |image: &RgbImage| imageops::crop_imm(image, 4 * id.0 as u32, 0, 64, 64).to_image();
    images.iter().map(|image| (0..blur).fold(crop(image), |image, _| imageops::blur(&image, 1.5))).collect()
}

#[audited(stage = "collate", key = id, opaque(return))]
fn collate(id: (usize, usize), images: Vec<RgbImage>) -> Vec<f32> {
    audited::items(images.len());
    images.iter().flat_map(|image| image.iter()).map(|&byte| f32::from(byte) / 255.0).collect()
}

fn main() {
    let (workers, blur) = (option("--workers", 1), option("--blur", 2));
    let latency = Duration::from_millis(option("--latency", 10) as u64);
    let files: Vec<_> = (0..(BATCH * BATCHES) as u32).map(png).collect();
    let mut brightness = 0.0;
    for epoch in 0..EPOCHS {
        let _e = audited::epoch();
        let ((sender, batches), next, queued) = (sync_channel(4), AtomicUsize::new(0), AtomicUsize::new(0));
        thread::scope(|threads| {
            for worker in 0..workers {
                let (sender, files, next, queued) = (sender.clone(), &files, &next, &queued);
                threads.spawn(move || {
                    audited::set_worker(format!("loader-{worker}"));
                    for id in
                        std::iter::repeat_with(|| (epoch, next.fetch_add(1, Relaxed))).take_while(|id| id.1 < BATCHES)
                    {
                        let batch = collate(id, transform(id, load(id, files, latency), blur));
                        queued.fetch_add(1, Relaxed);
                        sender.send(batch).expect("the trainer takes every batch");
                    }
                });
            }
            drop(sender);
            for batch in batches.into_iter().audited("batches") {
                let waiting = queued.fetch_sub(1, Relaxed) - 1;
                observe!("queue_depth", waiting);
                let on_device = {
                    let _s = audited::section!("transfer");
                    batch.clone()
                };
                let _s = audited::section!("train_step");
                brightness += on_device.iter().map(|&value| f64::from(value)).sum::<f64>() / on_device.len() as f64;
                thread::sleep(STEP);
            }
        });
    }
    println!("mean brightness: {:.4}", brightness / (EPOCHS * BATCHES) as f64);
}
