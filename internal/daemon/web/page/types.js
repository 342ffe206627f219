// The shapes of what the daemon sends, as far as the page uses them. docs/status.md explains the fields.

/**
 * @typedef {{code: string, message: string}} Alarm
 * @typedef {{min: number, max: number}} Range
 * @typedef {{used: number, limit: number}} Usage
 *
 * @typedef {object} Timing
 * @property {string} verdict
 * @property {string} [declared]
 * @property {string} [reason]
 * @property {number} uncertainty_us
 * @property {number} [cinst]
 * @property {number} [cmax]
 * @property {number} [vrx]
 * @property {number} [vrx_full]
 * @property {Range} [first_packet_us]
 * @property {Range} [rtp_offset_us]
 * @property {Range} [latency_us]
 * @property {Range} [margin_us]
 * @property {number} [ts_df_us]
 *
 * @typedef {{port: string, group: string, udp_port: number, source: string, received: number, lost: number, timing?: Timing}} Leg
 * @typedef {{did: number, sdid: number, name?: string, packets: number}} Kind
 *
 * @typedef {object} Flow
 * @property {string} name
 * @property {string} id
 * @property {string} state
 * @property {string} media
 * @property {string} group
 * @property {string} format
 * @property {number} core
 * @property {{complete: number, damaged: number, missed: number, concealed: number}} grains
 * @property {{lost: number, dropped: Object<string, number>}} packets
 * @property {{source: string, offset_ms: number, arrival_delay_ms: number, reference?: string, reference_matches?: boolean}} clock
 * @property {Leg[]} legs
 * @property {{received: number, silenced: number, slipped: number, channel_order?: string, not_pcm?: number[]}} [samples]
 * @property {{kinds: Kind[]}} [anc]
 * @property {{by: string, time: string}} [connection]
 * @property {number} [missing_leg]
 * @property {number} [skew_ms]
 * @property {Alarm[]} alarms
 * @property {{targets: {target_info: string, address: string, state: string}[]}} [replication]
 *
 * @typedef {{state: string, grandmaster: string, domain: number, clock_class: number, traceable: boolean, offset_us: number, other_domains: ?number[]}} PTP
 * @typedef {{name: string, device: string, link: boolean, rx_missed: number, rx_errors: number, groups: number, ptp?: PTP}} Port
 * @typedef {{cpu: number, flows: number, load: number, stalled: boolean}} Core
 * @typedef {{limit: number, eal: number, flows: number, free: number, vfio_maps: Usage, dma_entries: Usage, locked_memory: Usage}} Memseg
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} time
 * @property {string} domain
 * @property {Memseg} memseg
 * @property {Core[]} cores
 * @property {Port[]} ports
 * @property {Flow[]} flows
 * @property {Alarm[]} alarms
 * @property {{time: string, ok: boolean, error: string}} [last_reload]
 * @property {{state: string, registry: string}} [nmos]
 *
 * @typedef {{legs: string[], kinds?: boolean[], last_damage_s?: number}} FlowTrend
 * @typedef {{time: string, text: string, subjects: string[], fault: boolean, count: number}} HostEvent
 * @typedef {{host: string, age_ms: number, status: Status, trend: {flows: FlowTrend[], events: HostEvent[]}}} View
 * @typedef {{time_ms: number, good: number, bad: number, packets: number[], leg_lost: number[], lost: number}} Point
 * @typedef {{flow: string, problem?: string, serial: number, age_ms: number, still_ms: number, transfer: string}} Caption
 */

export {};
