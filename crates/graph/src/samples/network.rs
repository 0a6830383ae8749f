//! Int8 TFLite networks with seeded weights, whose activations use most of their range.

use std::mem::take;

use super::Tflite;

/// A quantised tensor.
#[derive(Clone)]
struct Image {
    index: i32,
    shape: Vec<i32>,
    scale: f32,
    zero_point: i64,
}

/// How a kernel slides down and across.
#[derive(Clone, Copy)]
struct Sliding {
    size: [i32; 2],
    stride: [i32; 2],
    dilation: [i32; 2],
    is_padded: bool,
}

impl Sliding {
    fn square(size: i32, stride: i32) -> Self {
        Self { size: [size; 2], stride: [stride; 2], dilation: [1; 2], is_padded: true }
    }

    /// The shape that it makes of `x`, with so many `channels`.
    fn shape(self, x: &Image, channels: i32) -> Vec<i32> {
        let len = |axis: usize| {
            let lost = if self.is_padded { 0 } else { (self.size[axis] - 1) * self.dilation[axis] };
            (x.shape[axis + 1] - lost + self.stride[axis] - 1) / self.stride[axis]
        };
        vec![1, len(0), len(1), channels]
    }

    fn options(self) -> String {
        format!(
            "padding={} stride_h={} stride_w={}",
            u8::from(!self.is_padded),
            self.stride[0],
            self.stride[1]
        )
    }
}

struct Network {
    file: Tflite,
    state: u64,
}

impl Network {
    /// From `low` to `high`, with both.
    fn between(&mut self, low: i32, high: i32) -> i32 {
        // Knuth's linear congruential generator.
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        low + (((self.state >> 32) * (high - low + 1) as u64) >> 32) as i32
    }

    fn near_one(&mut self) -> f32 {
        self.between(700, 1400) as f32 / 1000.0
    }

    fn add(&mut self, tensor: impl FnOnce(Tflite, &str) -> Tflite) -> i32 {
        let index = self.file.next_tensor();
        self.file = tensor(take(&mut self.file), &format!("t{index}"));
        index
    }

    fn image(&mut self, shape: Vec<i32>, (scale, zero_point): (f32, i64)) -> Image {
        Image {
            index: self.add(|file, name| file.quantised(name, &shape, scale, zero_point)),
            shape,
            scale,
            zero_point,
        }
    }

    fn meaning(&mut self) -> (f32, i64) {
        (0.05 * self.near_one(), self.between(-30, 10).into())
    }

    /// An operator whose output has `shape`, and the meaning of `like`'s elements or else a new one.
    fn operator(
        &mut self,
        line: &str,
        inputs: &[i32],
        shape: Vec<i32>,
        like: Option<&Image>,
    ) -> Image {
        let meaning = like.map_or_else(|| self.meaning(), |it| (it.scale, it.zero_point));
        let y = self.image(shape, meaning);
        self.file = take(&mut self.file).operator(line, inputs, &[y.index]);
        y
    }

    /// `x`, and weights of `shape` with their bias. They have a scale for each position of any `axis`.
    fn with_weights(&mut self, x: &Image, shape: &[i32], axis: Option<usize>) -> [i32; 3] {
        let (count, channels) = (shape.iter().product::<i32>(), shape[axis.unwrap_or(0)]);
        let scale = 0.016 / ((count / channels) as f32).sqrt();
        let scales =
            Vec::from_iter((0..axis.map_or(1, |_| channels)).map(|_| scale * self.near_one()));
        let bytes = Vec::from_iter((0..count).map(|_| self.between(-127, 127) as u8));
        let weights = self.add(|file, name| {
            file.weights(name, shape, &bytes, (&scales, axis.unwrap_or(0) as u32))
        });
        let bytes =
            Vec::from_iter((0..channels).flat_map(|_| self.between(-2000, 2000).to_le_bytes()));
        let scales = Vec::from_iter(scales.iter().map(|scale| scale * x.scale));
        [
            x.index,
            weights,
            self.add(|file, name| file.weights(name, &[channels], &bytes, (&scales, 0))),
        ]
    }

    /// A depthwise one has a multiple of the input's `channels`. The `activation` is TFLite's number.
    fn convolve(
        &mut self,
        x: &Image,
        (is_depthwise, channels): (bool, i32),
        sliding: Sliding,
        activation: i32,
    ) -> Image {
        let ([rows, columns], [down, across]) = (sliding.size, sliding.dilation);
        let (name, inputs) = match is_depthwise {
            true => {
                let name = format!("DEPTHWISE_CONV_2D depth_multiplier={}", channels / x.shape[3]);
                (name, self.with_weights(x, &[1, rows, columns, channels], Some(3)))
            }
            false => (
                "CONV_2D".into(),
                self.with_weights(x, &[channels, rows, columns, x.shape[3]], Some(0)),
            ),
        };
        let options = format!(
            "dilation_h_factor={down} dilation_w_factor={across} fused_activation_function={activation}"
        );
        self.operator(
            &format!("{name} {} {options}", sliding.options()),
            &inputs,
            sliding.shape(x, channels),
            None,
        )
    }

    fn sum(&mut self, a: &Image, b: &Image, activation: i32) -> Image {
        self.operator(
            &format!("ADD fused_activation_function={activation}"),
            &[a.index, b.index],
            a.shape.clone(),
            None,
        )
    }

    fn pool(&mut self, name: &str, x: &Image, sliding: Sliding) -> Image {
        let line = format!(
            "{name} {} filter_height={} filter_width={}",
            sliding.options(),
            sliding.size[0],
            sliding.size[1]
        );
        self.operator(&line, &[x.index], sliding.shape(x, x.shape[3]), Some(x))
    }

    fn mean(&mut self, x: &Image, axes: &[i32], keeps_axes: bool) -> Image {
        let list = self.add(|file, name| file.integers(name, axes));
        let size = |(axis, &size): (i32, &i32)| {
            if axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(size) }
        };
        let shape = (0..).zip(&x.shape).filter_map(size).collect();
        self.operator(
            &format!("MEAN keep_dims={}", u8::from(keeps_axes)),
            &[x.index, list],
            shape,
            None,
        )
    }

    /// A reshape, a fully connected layer and a softmax.
    fn classify(&mut self, x: &Image, classes: i32) -> Image {
        let (len, axis) = (x.shape.iter().product(), Some(0).filter(|_| self.between(0, 1) == 0));
        let flat = self.operator("RESHAPE", &[x.index], vec![1, len], Some(x));
        let inputs = self.with_weights(&flat, &[classes, len], axis);
        let logits = self.operator("FULLY_CONNECTED", &inputs, vec![1, classes], None);
        self.softmax(&logits)
    }

    fn softmax(&mut self, x: &Image) -> Image {
        let fixed = Image { scale: 1.0 / 256.0, zero_point: -128, ..x.clone() };
        self.operator("SOFTMAX beta=1", &[x.index], x.shape.clone(), Some(&fixed))
    }

    fn random_sliding(&mut self, x: &Image, most_dilation: i32) -> Sliding {
        let mut pair = |high| [self.between(1, high), self.between(1, high)];
        let mut sliding = Sliding {
            size: pair(4),
            stride: pair(5).map(|it| (it - 2).max(1)),
            dilation: pair(most_dilation),
            is_padded: false,
        };
        let fits = (0..2)
            .all(|axis| (sliding.size[axis] - 1) * sliding.dilation[axis] < x.shape[axis + 1]);
        sliding.is_padded = !fits || self.between(0, 2) != 0;
        sliding
    }

    /// One more operator on `x`, or a branch that joins it again.
    fn random_layer(&mut self, x: &Image, earlier: &[Image]) -> Image {
        let (activation, channels, size) =
            (self.between(0, 3), x.shape[3], 2 * self.between(0, 2) + 1);
        let (sliding, undilated, more) =
            (self.random_sliding(x, 3), self.random_sliding(x, 1), self.between(1, 40));
        match self.between(0, 11) {
            0..=2 => self.convolve(x, (false, more), sliding, activation),
            3 => self.convolve(
                x,
                (true, channels * if channels < 16 { 1 + more % 3 } else { 1 }),
                sliding,
                activation,
            ),
            4 => self.pool("AVERAGE_POOL_2D", x, undilated),
            5 => self.pool("MAX_POOL_2D", x, undilated),
            6 | 7 => {
                let hidden = self.convolve(x, (false, more), Sliding::square(size, 1), 1);
                let branch = self.convolve(&hidden, (false, channels), Sliding::square(3, 1), 0);
                let skip = earlier.iter().find(|it| it.shape == x.shape).unwrap_or(x);
                self.sum(&branch, skip, activation)
            }
            8 => {
                let axis = self.between(1, 5).min(3) as usize;
                let branch = self.convolve(
                    x,
                    (false, if axis == 3 { more } else { channels }),
                    Sliding::square(size, 1),
                    0,
                );
                let branch =
                    self.operator("QUANTIZE", &[branch.index], branch.shape.clone(), Some(x));
                let mut shape = x.shape.clone();
                shape[axis] += branch.shape[axis];
                self.operator(
                    &format!("CONCATENATION axis={axis}"),
                    &[branch.index, x.index],
                    shape,
                    Some(x),
                )
            }
            9 => {
                let amounts =
                    [0, 0, 3, 3, 3, 3, more % 2, more % 2].map(|most| self.between(0, most));
                let list = self.add(|file, name| file.table_of(name, &[4, 2], &amounts));
                let shape = x
                    .shape
                    .iter()
                    .zip(amounts.chunks(2))
                    .map(|(size, it)| size + it[0] + it[1])
                    .collect();
                self.operator("PAD", &[x.index, list], shape, Some(x))
            }
            10 => {
                let summary =
                    self.mean(x, [&[1, 2][..], &[1], &[2], &[3]][more as usize % 4], true);
                self.sum(x, &summary, 0)
            }
            _ => self.softmax(x),
        }
    }
}

/// A residual network for 64 x 64 colour images and ten classes. Its largest tensors take 64 KiB each.
pub fn residual_network() -> Vec<u8> {
    let mut network = Network { file: Tflite::default(), state: 1 };
    let input = network.image(vec![1, 64, 64, 3], (0.05, 0));
    let mut x = network.convolve(&input, (false, 16), Sliding::square(3, 1), 1);
    for channels in [16, 24, 32] {
        if channels != x.shape[3] {
            x = network.convolve(&x, (false, channels), Sliding::square(3, 2), 1);
        }
        let hidden = network.convolve(&x, (true, channels), Sliding::square(3, 1), 3);
        let branch = network.convolve(&hidden, (false, channels), Sliding::square(1, 1), 0);
        x = network.sum(&x, &branch, 1);
    }
    let pooled = network.mean(&x, &[1, 2], true);
    let output = network.classify(&pooled, 10);
    network.file.ends(&[input.index], &[output.index]).encode()
}

/// A network of odd sizes, strides, dilations, branches and pools, with one or two inputs and outputs.
pub fn random_network(seed: u64) -> Vec<u8> {
    let mut network =
        Network { file: Tflite::default(), state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) };
    let shape = vec![1, network.between(1, 30), network.between(1, 20), network.between(1, 12)];
    let mut images = Vec::from_iter((0..network.between(1, 2)).map(|_| {
        let meaning = network.meaning();
        network.image(shape.clone(), meaning)
    }));
    let inputs = Vec::from_iter(images.iter().map(|it| it.index));
    if let [a, b] = &images.clone()[..] {
        images.push(network.sum(a, b, 0));
    }
    for _ in 0..network.between(1, 8) {
        let next = network.random_layer(&images[images.len() - 1], &images);
        images.push(next);
    }
    let (x, early) = (&images[images.len() - 1], network.between(0, 15) as usize);
    let whole =
        Sliding { size: [x.shape[1], x.shape[2]], is_padded: false, ..Sliding::square(1, 1) };
    let pooled = match network.between(0, 5) {
        0 => Some(network.pool("AVERAGE_POOL_2D", x, whole)),
        1 => Some(network.pool("MAX_POOL_2D", x, whole)),
        2 => Some(network.mean(x, &[1, 2], false)),
        3 => Some(x.clone()).filter(|x| x.shape.iter().product::<i32>() < 1000),
        _ => None,
    };
    let classes = network.between(2, 40);
    let mut outputs = vec![pooled.map_or(x.index, |it| network.classify(&it, classes).index)];
    outputs.extend(images[inputs.len()..images.len() - 1].get(early).map(|it| it.index));
    network.file.ends(&inputs, &outputs).encode()
}
