export { default } from '../../examples/word-count/topology.js';
