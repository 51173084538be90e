import { topology } from 'natstorm';
import { buildConstant } from './constant.js';

export default topology('constant-unacked', buildConstant, { guarantee: 'at-most-once' });
