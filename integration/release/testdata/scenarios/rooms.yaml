simulation: rooms
world: {size: [100, 100], partition: keyed, shards: 4}
params: {banner: banner.txt}
