import { savedOrders } from './orders.js';

export default savedOrders('exactly-once');
