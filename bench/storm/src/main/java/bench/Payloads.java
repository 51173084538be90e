package bench;

import java.util.List;

/** The twin of topologies/payloads.ts. An order is made of registered classes, which Kryo writes faster than maps. */
public final class Payloads {
    static final List<Class<?>> CLASSES =
        List.of(Order.class, Customer.class, Address.class, Item.class, Item[].class);

    public static final class Order {
        public String id;
        public long placedAt;
        public Customer customer;
        public Item[] items;
    }

    public static final class Customer {
        public String name;
        public String email;
        public Address address;
    }

    public static final class Address {
        public String street;
        public String city;
        public String postcode;
    }

    public static final class Item {
        public String sku;
        public String title;
        public double price;
        public boolean gift;
        public int quantity;
    }

    static String text(int mark) {
        return "x".repeat(83) + (char) (48 + mark);
    }

    static Order order(int mark) {
        Order order = new Order();
        order.id = "order-" + (1_000_000 + mark);
        order.placedAt = 1_700_000_000_000L + mark;
        order.customer = new Customer();
        order.customer.name = "Customer number " + mark;
        order.customer.email = "customer-" + mark + "@example.com";
        order.customer.address = new Address();
        order.customer.address.street = mark + " Long Meadow Road";
        order.customer.address.city = "Springfield";
        order.customer.address.postcode = "AB" + mark + " 9ZZ";
        order.items = new Item[8];
        for (int index = 0; index < order.items.length; index++) {
            Item item = order.items[index] = new Item();
            item.sku = "SKU-" + (10_000 + index);
            item.title = "An article of the kind " + index;
            item.price = 9.99 + index;
            item.gift = index % 2 == 0;
            item.quantity = mark;
        }
        return order;
    }

    static int markOf(Object payload) {
        return payload instanceof String text ? text.charAt(83) - 48 : ((Order) payload).items[7].quantity;
    }
}
